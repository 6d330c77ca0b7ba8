import { button, h, refresh } from "./dom";

/** Offers to read again, once the database is no longer the one that was read. */
export class Freshness {
  readonly element = h("span");
  private t: number | null = null;
  private basis = 0;
  /** The basis has gone back, so the database has been restored or made anew. */
  private rewound = false;

  constructor(private readonly onRefresh: () => void) {}

  /** What is in sight was the latest at `t`. Null if later transactions do not bear on it. */
  setRead(t: number | null): void {
    this.t = t;
    this.rewound = false;
    this.setBasis(this.basis);
  }

  setBasis(basis: number): void {
    this.rewound ||= basis < this.basis;
    this.basis = basis;
    const stale = this.rewound || basis > (this.t ?? basis);
    refresh(
      this.element,
      stale && button({ class: "link" }, this.onRefresh, "Newer data: refresh"),
    );
  }
}
