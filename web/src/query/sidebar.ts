import { link } from "../common/address";
import { h } from "../common/dom";
import { compact } from "../common/format";
import { icon } from "../common/icons";
import { sampleQuery, type Table } from "../common/tables";

/** A link for each table, to a query of its first rows. */
export function tableLinks(database: string, tables: Table[]): HTMLElement[] {
  const items = tables.map((table) => {
    const rows =
      table.rows !== null &&
      h("span", { class: "count", title: "Rows, roughly" }, compact(table.rows));
    const href = link(database, "query", { q: sampleQuery(table) });
    return h(
      "li",
      {},
      h("a", { href }, icon("table"), h("span", { class: "name" }, table.name), rows),
    );
  });
  return [
    h("h2", { class: "eyebrow" }, "Tables"),
    items.length ? h("ul", {}, ...items) : h("p", {}, "None yet"),
  ];
}
