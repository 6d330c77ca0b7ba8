import { Remembered } from "./storage";

const chosen = new Remembered("localStorage", "varve.theme");

function systemTheme(): string {
  return matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
}

export function applyTheme(): void {
  document.documentElement.style.colorScheme = chosen.get() ?? "";
}

/** Switching to the system's theme goes back to following it. */
export function switchTheme(): void {
  const next = (chosen.get() ?? systemTheme()) === "dark" ? "light" : "dark";
  chosen.set(next === systemTheme() ? null : next);
  applyTheme();
}
