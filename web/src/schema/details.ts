import type { Attribute } from "../api/types";
import { link } from "../common/address";
import { type Child, h } from "../common/dom";
import { counted } from "../common/format";
import { iconButton } from "../common/icons";
import { nameOf, sampleQuery, type Table, targetsOf, typeOf } from "../common/tables";

function traitsOf(attribute: Attribute): string[] {
  const {
    key,
    unique,
    indexed,
    required,
    component,
    no_history,
    retired,
    members,
    refers_to,
    on_delete,
  } = attribute;
  const traits = [
    key ? "key" : unique ? `unique ${unique}` : indexed && "indexed",
    required && "required",
    component && "component",
    no_history && "no history",
    retired && "retired",
    members.length > 0 && `of ${members.map(nameOf).join(", ")}`,
    refers_to && on_delete && `on delete ${nameOf(on_delete)}`,
  ];
  return traits.filter((trait) => typeof trait === "string");
}

/** All that the schema says of one table. */
export function tableDetails(
  database: string,
  table: Table,
  tables: Table[],
  onClose: () => void,
): Child[] {
  const tableLink = (name: string, text: string) =>
    h("a", { class: "badge accent", href: link(database, "schema", { table: name }) }, text);
  const attributes = table.attributes.map((attribute) =>
    h(
      "li",
      {},
      h(
        "div",
        { class: "signature" },
        h("code", {}, attribute.ident),
        h("span", {}, typeOf(attribute)),
      ),
      attribute.doc && h("p", {}, attribute.doc),
      h(
        "div",
        { class: "traits" },
        ...targetsOf(attribute).map((name) => tableLink(name, `refers to ${name}`)),
        ...traitsOf(attribute).map((trait) => h("span", { class: "badge" }, trait)),
      ),
    ),
  );
  const referrers = tables.flatMap(({ name, attributes }) =>
    attributes
      .filter((attribute) => targetsOf(attribute).includes(table.name))
      .map(({ ident }) => tableLink(name, ident)),
  );
  const size =
    table.rows === null ? "No key, so it is not a table" : `About ${counted(table.rows, "row")}`;
  return [
    h("header", {}, h("h2", {}, table.name), iconButton("close", "Close", onClose)),
    h(
      "p",
      { class: "size" },
      size,
      h("a", { href: link(database, "query", { q: sampleQuery(table) }) }, "Query it"),
    ),
    h("ul", {}, ...attributes),
    referrers.length > 0 &&
      h(
        "footer",
        {},
        h("h3", { class: "eyebrow" }, "Referred to by"),
        h("div", { class: "traits" }, ...referrers),
      ),
  ];
}
