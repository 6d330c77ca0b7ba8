import type { Client } from "./client";
import { problemOf } from "./failure";
import type { Overview, Problem } from "./types";

const PERIOD_MS = 1000;
const PATIENCE_MS = 10_000;
const KEPT = 300;

/** Reads the server's overview every second while the page can be seen, and keeps the latest. */
export class Monitor {
  /** Oldest first. */
  readonly samples: Overview[] = [];
  /** Why the last reading failed, if it did. */
  problem: Problem | null = null;
  private stopped = false;

  constructor(
    private readonly client: Client,
    private readonly onChange: () => void,
  ) {}

  get latest(): Overview | undefined {
    return this.samples.at(-1);
  }

  async run(): Promise<void> {
    while (!this.stopped) {
      if (!document.hidden || !this.latest) await this.read();
      await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
    }
  }

  stop(): void {
    this.stopped = true;
  }

  private async read(): Promise<void> {
    try {
      this.samples.push(await this.client.overview(AbortSignal.timeout(PATIENCE_MS)));
      if (this.samples.length > KEPT) this.samples.shift();
      this.problem = null;
    } catch (error) {
      this.problem = problemOf(error);
    }
    if (!this.stopped) this.onChange();
  }
}
