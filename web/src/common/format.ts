const WHOLE = new Intl.NumberFormat("en-US");
const COMPACT = new Intl.NumberFormat("en-US", {
  notation: "compact",
  maximumSignificantDigits: 3,
});

export function whole(value: number): string {
  return WHOLE.format(value);
}

/** Rounded to be short, as in "0.5", "2,240" or "12.3K". */
export function compact(value: number): string {
  if (value >= 10_000) return COMPACT.format(value);
  return whole(value < 10 ? Math.round(value * 10) / 10 : Math.round(value));
}

export function counted(count: number, noun: string): string {
  return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function bytes(count: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), units.length - 1);
  return `${Number((count / 1024 ** power).toPrecision(3))} ${units[power]}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${Number((ms / 1000).toPrecision(2))} s`;
  if (ms < 3_600_000) return `${Math.floor(ms / 60_000)} min`;
  if (ms < 172_800_000) return `${Math.floor(ms / 3_600_000)} h`;
  return counted(Math.floor(ms / 86_400_000), "day");
}

/** A transaction's instant. It is UTC here as in queries, so the two can be compared by eye. */
export function moment(instant: string | null): string {
  return instant?.replace("T", " ").replace("Z", " UTC") ?? "At creation";
}

/** Unless it begins with a name, such as get-else or a path. */
export function capitalized(text: string): string {
  return text.replace(/^[a-z](?=[a-z]*( |$))/, (letter) => letter.toUpperCase());
}

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(value, most));
}
