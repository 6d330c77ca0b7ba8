// Lays out a graph in columns, with references running left to right. It knows nothing of the page.

export const CARD_WIDTH = 216;
const COLUMN_GAP = 84;
const CARD_GAP = 26;
const LANE_GAP = 14;
const MARGIN = 36;
/** Odd, so that the last goes to the right, and arrows leave a card without crossing. */
const SWEEPS = 7;

export interface Point {
  x: number;
  y: number;
}

/** From card `from` to card `to`, leaving and arriving so far below their tops. */
export interface Reference {
  from: number;
  to: number;
  leaves: number;
  arrives: number;
}

export interface Layout {
  width: number;
  height: number;
  /** The top left corner of each card. */
  corners: Point[];
  /** For each reference, the points that it passes. */
  routes: Point[][];
}

/** A card, or with no height, a lane that takes a long reference through a column. */
interface Box {
  column: number;
  y: number;
  height: number;
  /** Each wants this box's top at `box.y + offset`, which would make a line level. */
  ties: { box: Box; offset: number }[];
}

function range(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}

/** Each card's column. A reference that closes a cycle is left to run backwards. */
function columnsOf(count: number, references: Reference[]): number[] {
  const targets = range(count).map((): number[] => []);
  for (const { from, to } of references) targets[from]?.push(to);
  const finished: number[] = [];
  const seen = new Set<number>();
  const visit = (card: number) => {
    if (seen.has(card)) return;
    seen.add(card);
    targets[card]?.forEach(visit);
    finished.push(card);
  };
  range(count).forEach(visit);

  const rank = new Map(finished.map((card, index) => [card, index]));
  const ahead = (card: number) =>
    (targets[card] ?? []).filter((to) => (rank.get(to) ?? 0) < (rank.get(card) ?? 0));
  const columns = range(count).map(() => 0);
  const at = (card: number) => columns[card] ?? 0;
  for (const card of [...finished].reverse())
    for (const to of ahead(card)) columns[to] = Math.max(at(to), at(card) + 1);
  // What nothing refers to moves up to its nearest target.
  const referred = new Set(finished.flatMap(ahead));
  for (const card of finished) {
    if (!referred.has(card) && ahead(card).length)
      columns[card] = Math.min(...ahead(card).map(at)) - 1;
  }
  return columns;
}

/** Where its ties would have it: those to the column on one `side`, if it has any, or else all. */
function wanted({ y, column, ties: all }: Box, side = 0): number {
  const near = all.filter(({ box }) => box.column === column + side);
  const ties = near.length ? near : all;
  return ties.length
    ? ties.reduce((sum, { box, offset }) => sum + box.y + offset, 0) / ties.length
    : y;
}

/** Puts a column's boxes, in their order, as near to where they want to be as room allows. */
function settle(column: Box[], wish: (box: Box) => number): void {
  const wishes = column.map((box) => ({ box, y: wish(box) }));
  // Boxes that would overlap are pooled, and move as one to the mean of their wishes.
  const pools: { members: { box: Box; below: number }[]; total: number }[] = [];
  const topOf = (pool: (typeof pools)[number]) => pool.total / pool.members.length;
  let below = 0;
  for (const [index, { box, y }] of wishes.entries()) {
    let pool = { members: [{ box, below }], total: y - below };
    for (let last = pools.at(-1); last && topOf(last) > topOf(pool); last = pools.at(-1)) {
      pools.pop();
      pool = { members: [...last.members, ...pool.members], total: last.total + pool.total };
    }
    pools.push(pool);
    below += box.height + (box.height || wishes[index + 1]?.box.height ? CARD_GAP : LANE_GAP);
  }
  for (const pool of pools)
    for (const member of pool.members) member.box.y = topOf(pool) + member.below;
}

/** Ties a reference's ends together, through a lane in each column between them. Gives the lanes. */
function tie(from: Box, to: Box, { leaves, arrives }: Reference): Box[] {
  if (from === to) return [];
  const step = Math.sign(to.column - from.column);
  const lanes = range(Math.max(Math.abs(to.column - from.column) - 1, 0)).map((index): Box => ({
    column: from.column + step * (index + 1),
    y: 0,
    height: 0,
    ties: [],
  }));
  const stops = [
    { box: from, at: leaves },
    ...lanes.map((box) => ({ box, at: 0 })),
    { box: to, at: arrives },
  ];
  stops.reduce((a, b) => {
    a.box.ties.push({ box: b.box, offset: b.at - a.at });
    b.box.ties.push({ box: a.box, offset: a.at - b.at });
    return b;
  });
  return lanes;
}

/** Sweeps right and left, ordering each column by the one before it; then levels the lines. */
function arrange(boxes: Box[], count: number): void {
  const columns = range(count).map((index) => boxes.filter(({ column }) => column === index));
  for (const column of columns) settle(column, () => 0);
  for (const sweep of range(SWEEPS)) {
    const side = sweep % 2 ? 1 : -1;
    for (const column of side < 0 ? columns : [...columns].reverse()) {
      column.sort((a, b) => wanted(a, side) - wanted(b, side));
      settle(column, (box) => wanted(box, side));
    }
  }
  for (let pass = 0; pass < SWEEPS; pass++) for (const column of columns) settle(column, wanted);
  // No column sticks out of the band that the tallest needs, so the whole fits a screen better.
  const top = (column: Box[]) => Math.min(...column.map(({ y }) => y));
  const bottom = (column: Box[]) => Math.max(...column.map(({ y, height }) => y + height));
  const tallest = columns.reduce(
    (a, b) => (bottom(b) - top(b) > bottom(a) - top(a) ? b : a),
    columns[0] ?? [],
  );
  const [upper, lower] = [top(tallest), bottom(tallest)];
  for (const column of columns) {
    const shift = Math.max(upper - top(column), 0) + Math.min(lower - bottom(column), 0);
    for (const box of column) box.y += shift - upper;
  }
}

/** Cards that nothing links go below the rest, each under the shortest column. */
function shelve(loose: Box[], placed: Box[], count: number): void {
  const start = Math.max(0, ...placed.map(({ y, height }) => y + height + 2 * CARD_GAP));
  const ends = range(Math.max(count, Math.ceil(Math.sqrt(loose.length * 1.5)))).map(() => start);
  for (const box of loose) {
    box.y = Math.min(...ends);
    box.column = ends.indexOf(box.y);
    ends[box.column] = box.y + box.height + CARD_GAP;
  }
}

function leftOf({ column }: Box): number {
  return MARGIN + column * (CARD_WIDTH + COLUMN_GAP);
}

export function layOut(heights: number[], references: Reference[]): Layout {
  const columns = columnsOf(heights.length, references);
  const cards = heights.map((height, index): Box => ({
    column: columns[index] ?? 0,
    y: 0,
    height,
    ties: [],
  }));
  const paths = references.map((reference) => {
    const [from, to] = [cards[reference.from], cards[reference.to]] as [Box, Box];
    return { ...reference, from, to, lanes: tie(from, to, reference) };
  });
  const linked = [
    ...cards.filter(({ ties }) => ties.length),
    ...paths.flatMap(({ lanes }) => lanes),
  ];
  const count = Math.max(0, ...linked.map(({ column }) => column + 1));
  arrange(linked, count);
  shelve(
    cards.filter(({ ties }) => !ties.length),
    linked,
    count,
  );

  const routes = paths.map(({ from, to, lanes, leaves, arrives }) => {
    const [exit, entry] =
      to.column > from.column
        ? [CARD_WIDTH, 0]
        : to.column < from.column
          ? [0, CARD_WIDTH]
          : [CARD_WIDTH, CARD_WIDTH];
    const point = (box: Box, x: number, y: number) => ({
      x: leftOf(box) + x,
      y: Math.round(MARGIN + box.y) + y,
    });
    return [
      point(from, exit, leaves),
      ...lanes.flatMap((lane) => [point(lane, entry, 0), point(lane, exit, 0)]),
      point(to, entry, arrives),
    ];
  });
  return {
    width: Math.max(...cards.map(leftOf)) + CARD_WIDTH + MARGIN,
    height: Math.max(...[...cards, ...linked].map(({ y, height }) => y + height)) + 2 * MARGIN,
    corners: cards.map((card) => ({ x: leftOf(card), y: Math.round(MARGIN + card.y) })),
    routes,
  };
}
