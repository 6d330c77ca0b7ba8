import type { CompletionSource } from "@codemirror/autocomplete";
import { Failure } from "../api/failure";
import type { Problem, Schema, Value } from "../api/types";
import { h, put } from "../common/dom";
import { complete } from "./completion";
import { Editor } from "./editor";
import { inputsOf } from "./edn";

const EXAMPLE = "[:find ?name :where [?lake :lake/name ?name]]";

function hintFor(binding: string): string {
  if (binding === "%") return "Rules, such as [[(drains ?a ?b) [?a :lake/outlet ?b]]]";
  if (/^(\$|\[\[)/.test(binding)) return 'Rows, such as [["Tarn" 12] ["Mere" 31]]';
  if (binding.startsWith("[")) return 'A vector, such as ["Tarn" "Mere"]';
  return binding.startsWith("?") ? 'A value, such as 12 or "Tarn"' : "A pull pattern, such as [*]";
}

/** The query's editor, and below it a field for each of its inputs. */
export class QueryForm {
  readonly element: HTMLElement;
  schema: Schema | null = null;
  private readonly editor: Editor;
  private readonly rows = h("div", { class: "inputs" });
  private inputs: { binding: string; editor: Editor }[] = [];
  private readonly complete: CompletionSource = (context) => complete(context, this.schema);

  constructor(private readonly onRun: () => void) {
    this.editor = new Editor({
      label: "Query",
      placeholder: EXAMPLE,
      numbered: true,
      complete: this.complete,
      onRun,
      onEdit: () => this.listInputs(),
    });
    this.element = h("div", { class: "form" }, this.editor.element, this.rows);
  }

  get query(): string {
    return this.editor.text;
  }

  get inputTexts(): string[] {
    return this.inputs.map(({ editor }) => editor.text);
  }

  fill(query: string, inputs: string[]): void {
    this.editor.text = query;
    this.inputs.forEach(({ editor }, index) => (editor.text = inputs[index] ?? ""));
  }

  /** Throws a Failure if one is blank. */
  args(): Value[] {
    return this.inputs.map(({ binding, editor }) => {
      if (!editor.text.trim())
        throw new Failure(
          "invalid",
          `the input ${binding} has no value`,
          "give it one below the query",
        );
      return { "#edn": editor.text };
    });
  }

  /** Marks a problem in the text that it names, if it has a line and a column. */
  mark(problem: Problem | null): void {
    for (const editor of this.editors) editor.unmark();
    const place = /^(?:query|(?:argument|input) (\d+)), line (\d+), column (\d+)/.exec(
      problem?.place ?? "",
    );
    if (problem && place)
      this.editors[Number(place[1] ?? 0)]?.mark(Number(place[2]), Number(place[3]), problem.cause);
  }

  focus(): void {
    this.editor.focus();
  }

  close(): void {
    for (const editor of this.editors) editor.close();
  }

  private get editors(): Editor[] {
    return [this.editor, ...this.inputs.map(({ editor }) => editor)];
  }

  /** A value stays with its binding, or with its position while the binding is being renamed. */
  private listInputs(): void {
    const bindings = inputsOf(this.query);
    const old = this.inputs;
    if (bindings.join("\n") === old.map(({ binding }) => binding).join("\n")) return;
    this.inputs = bindings.map((binding, index) => {
      const { complete, onRun } = this;
      const editor = new Editor({
        label: `Input ${binding}`,
        placeholder: hintFor(binding),
        numbered: false,
        complete,
        onRun,
      });
      const before =
        old.find((input) => input.binding === binding) ??
        (old.length === bindings.length ? old[index] : undefined);
      editor.text = before?.editor.text ?? "";
      return { binding, editor };
    });
    for (const { editor } of old) editor.close();
    put(
      this.rows,
      ...this.inputs.flatMap(({ binding, editor }) => [h("code", {}, binding), editor.element]),
    );
  }
}
