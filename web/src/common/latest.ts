import { problemOf } from "../api/failure";
import type { Problem } from "../api/types";

/** Requests of which only the newest matters. Each cancels the one before, whose answer is dropped. */
export class Latest {
  private current: AbortController | null = null;

  start<T>(
    request: (signal: AbortSignal) => Promise<T>,
    onAnswer: (answer: T) => void,
    onProblem: (problem: Problem) => void,
  ): void {
    this.cancel();
    const { signal } = (this.current = new AbortController());
    request(signal).then(
      (answer) => signal.aborted || onAnswer(answer),
      (error: unknown) => signal.aborted || onProblem(problemOf(error)),
    );
  }

  cancel(): void {
    this.current?.abort();
  }
}
