/** One remembered string. A browser that forbids storage forgets it with the page. */
export class Remembered {
  private value: string | null = null;

  constructor(
    private readonly where: "sessionStorage" | "localStorage",
    private readonly key: string,
  ) {
    try {
      this.value = window[where].getItem(key);
    } catch {
      // As above.
    }
  }

  get(): string | null {
    return this.value;
  }

  set(value: string | null): void {
    this.value = value;
    try {
      if (value === null) window[this.where].removeItem(this.key);
      else window[this.where].setItem(this.key, value);
    } catch {
      // As above.
    }
  }
}
