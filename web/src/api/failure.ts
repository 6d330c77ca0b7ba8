import type { Problem } from "./types";

/** The server's refusal, or one of the console's own in the same shape. */
export class Failure extends Error {
  readonly problem: Problem;

  constructor(code: string, cause: string, remedy = "", place = "") {
    super(cause);
    this.problem = { code, cause, remedy, place };
  }
}

export function problemOf(error: unknown): Problem {
  return (error instanceof Failure ? error : new Failure("internal", String(error))).problem;
}
