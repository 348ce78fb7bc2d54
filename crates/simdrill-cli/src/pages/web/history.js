// The linearizability view: alone for history files, or above the timeline of a run. `history.rs` writes the data.
"use strict";

/**
 * @typedef {{key: string, order: {operation: number, state: string | null}[], blocked: number, legal: string[],
 *   legal_complete: boolean, earliest: boolean, steps_before: number,
 *   set: {lost: string[], unexpected: string[]} | null}} Explanation
 */
/**
 * @typedef {{file: string | null, verdict: "linearizable" | "not-linearizable" | "unknown", reason: string | null,
 *   total: number, first: number, operations: Operation[], violation: Explanation | null}} HistoryView
 */

const LEGAL_SHOWN_MAX = 2;
/** How many letters stay on each side of the place where two replies differ. */
const CONTEXT_LETTERS = 28;
const VERDICT_TONES = /** @type {const} */ ({ "not-linearizable": "bad", unknown: "warn", linearizable: "good" });

/** @param {Moment} moment */
function momentText({ position, time, line }) {
  return line !== null ? `line ${line}` : time ? stamp(time.secs * 1e9 + time.nanos) : `event ${position}`;
}

/**
 * Has the run's timeline, if there is one, show where an operation ended.
 * @param {Operation} operation @param {boolean} isFailure @param {Operation[]} evidence
 */
function spotlight(operation, isFailure, evidence = []) {
  const ending = (/** @type {Operation} */ { client, start, end }) => {
    const { time } = end ?? start;
    return time ? [{ node: client, at: time.secs * 1e9 + time.nanos }] : [];
  };
  for (const moment of ending(operation)) {
    /** @type {Spotlight} */
    const detail = { ...moment, isFailure, evidence: evidence.flatMap(ending) };
    dispatchEvent(new CustomEvent("spotlight", { detail }));
  }
}

/**
 * If the reply is a state that the order had left behind, the step that replaced it and ended before the call began.
 * @param {Operation} blocked @param {Operation[]} operations
 */
function missedBy(blocked, operations) {
  const order = operations.filter(({ step }) => step).sort((a, b) => (a.step?.number ?? 0) - (b.step?.number ?? 0));
  const last = order.findLastIndex(({ step }) => step?.state === blocked.output);
  const next = last < 0 ? undefined : order[last + 1];
  return next?.outcome === "ok" && next.end && next.end.position < blocked.start.position ? next : undefined;
}

/** Splits `text` into the start it shares with `other`, what differs, and the end it shares. @param {string} text @param {string} other */
function difference(text, other) {
  const [own, others] = [text, other].map(
    (whole) => whole.match(/[\p{L}\p{N}\p{M}]+|[^]/gu) ?? /** @type {string[]} */ ([]),
  );
  const shortest = Math.min(own.length, others.length);
  let [head, tail] = [0, 0];
  while (head < shortest && own[head] === others[head]) head++;
  while (head + tail < shortest && own.at(-1 - tail) === others.at(-1 - tail)) tail++;
  return [own.slice(0, head), own.slice(head, own.length - tail), own.slice(own.length - tail)].map((part) =>
    part.join(""),
  );
}

/** @param {string} text @param {string} other */
function markedReply(text, other) {
  const [head, middle, tail] = difference(text, other).map((part) => [...part]);
  return el(
    "code",
    "",
    head.length > CONTEXT_LETTERS && "…",
    head.slice(-CONTEXT_LETTERS).join(""),
    middle.length > 0 && el("mark", "", shortened(middle.join(""), 120)),
    tail.slice(0, CONTEXT_LETTERS).join(""),
    tail.length > CONTEXT_LETTERS && "…",
  );
}

/**
 * The reply that was given, above the nearest of those that would have been legal.
 * @param {Operation} blocked @param {Explanation} violation @param {Operation | undefined} missed
 */
function reasonFor(blocked, { legal, legal_complete, earliest }, missed) {
  const given = blocked.output ?? "";
  const distance = (/** @type {string} */ reply) =>
    difference(reply, given)[1].length + difference(given, reply)[1].length;
  const nearest = [...legal].sort((a, b) => distance(a) - distance(b)).slice(0, LEGAL_SHOWN_MAX);
  const hasOthers = !legal_complete || legal.length > nearest.length;
  return el(
    "div",
    "reason",
    el("span", "soft", "Cannot fit"),
    el(
      "span",
      "",
      el("code", "", shortened(blocked.input, 200)),
      " by ",
      /^\d+$/.test(blocked.client) && "client ",
      named(blocked.client),
      `, ${spanText(blocked)}`,
    ),
    el("span", "soft", "It returned"),
    el("span", "given", markedReply(given, nearest[0] ?? given)),
    missed && el("span", "soft", "Stale"),
    missed &&
      el(
        "span",
        "stale",
        `That was the state until step ${missed.step?.number}, `,
        el("code", "", shortened(missed.input, 200)),
        ", which ended before this call began",
      ),
    el("span", "soft", "Legal replies"),
    el(
      "span",
      "legal",
      ...nearest.map((reply) => markedReply(reply, given)),
      el(
        "span",
        "soft",
        !earliest
          ? "The budget ran out while explaining; the cause may lie earlier."
          : legal.length === 0
            ? "none was found"
            : hasOthers && "among others",
      ),
    ),
  );
}

/** How the final read of a set is wrong. @param {Operation} read @param {NonNullable<Explanation["set"]>} set */
function setReason(read, { lost, unexpected }) {
  const row = (/** @type {string} */ title, /** @type {string[]} */ values) =>
    values.length === 0
      ? []
      : [
          el("span", "soft", title),
          el("span", "", `${counted(values.length, "value")}: `, el("code", "", shortened(values.join(", "), 2000))),
        ];
  return el(
    "div",
    "reason",
    el("span", "soft", "Final read"),
    el("span", "", "by ", named(read.client), `, ${spanText(read)}`),
    ...row("Lost", lost),
    ...row("Never added", unexpected),
  );
}

/** @param {Operation} operation */
function spanText({ start, end, outcome }) {
  return end && outcome !== "unknown" ? `${momentText(start)} to ${momentText(end)}` : `from ${momentText(start)} on`;
}

/** @param {HistoryView} view @returns {Child[]} */
function historyBody({ operations, violation, first, total, reason }) {
  violation?.order.forEach(({ operation, state }, position) => {
    const placed = operations[operation - first];
    if (placed) placed.step = { number: violation.steps_before + position + 1, state };
  });
  const blocked = violation && operations[violation.blocked - first];
  if (blocked) blocked.isBlocked = true;
  const detail = el("p", { class: "operation", "aria-live": "polite" });
  const chart = historyChart(operations, (operation) => {
    fill(detail, [
      named(operation.client),
      `, ${spanText(operation)}: `,
      el("code", "", operationText(operation)),
      operation.step && ` Step ${operation.step.number} of the order`,
      operation.step?.state && ", which leaves ",
      operation.step?.state && el("code", "", operation.step.state),
    ]);
    spotlight(operation, false);
  });
  const missed = blocked ? missedBy(blocked, operations) : undefined;
  if (blocked) spotlight(blocked, true, missed ? [missed] : []);
  const key = (/** @type {string} */ look, /** @type {string} */ text) => el("span", "", el("i", `bar ${look}`), text);
  const has = (/** @type {string} */ outcome) => operations.some((operation) => operation.outcome === outcome);
  return [
    reason && el("p", "", `No verdict: ${reason}.`),
    blocked && violation && (violation.set ? setReason(blocked, violation.set) : reasonFor(blocked, violation, missed)),
    operations.length > 0 && chart,
    el(
      "div",
      "legend",
      violation && !violation.set && key("placed", "numbered: the longest order that works"),
      violation && key("blocked", "✕ cannot fit"),
      key("", violation && !violation.set ? "not in that order" : "replied"),
      has("unknown") && key("unknown", "outcome unknown"),
      has("failed") && key("failed", "took no effect"),
    ),
    detail,
    operations.length < total &&
      el(
        "p",
        "soft left-out",
        `Of ${counted(total, "operation")}, ${first.toLocaleString("en-US")} earlier and ${(total - first - operations.length).toLocaleString("en-US")} later ones are left out.`,
      ),
  ];
}

/** @param {HistoryView} view */
function scopeText({ total, violation }) {
  return [counted(total, "operation"), violation?.key && " on key ", violation?.key && named(violation.key)];
}

/** The worst come first. Only the first is drawn at once, since there may be hundreds. @param {HistoryView[]} views */
function showHistoryFiles(views) {
  const verdicts = /** @type {HistoryView["verdict"][]} */ (Object.keys(VERDICT_TONES));
  const groups = verdicts
    .map((verdict) => views.filter((view) => view.verdict === verdict))
    .filter((group) => group.length > 0);
  document.title = visible(`${views.length === 1 ? views[0].file : "histories"}: ${groups[0][0].verdict}`);
  const tally = groups.map((group) => badge(VERDICT_TONES[group[0].verdict], `${group.length} ${group[0].verdict}`));
  document.body.append(el("header", "headline", el("h1", "", "Linearizability"), ...(views.length > 1 ? tally : [])));
  for (const [position, view] of groups.flat().entries()) {
    const body = el("div", "");
    const summary = el(
      "summary",
      "",
      el("b", "", named(view.file ?? "")),
      " ",
      badge(VERDICT_TONES[view.verdict], view.verdict),
      " ",
      el("span", "soft", ...scopeText(view)),
    );
    const card = el("details", "card history", summary, body);
    const draw = () => card.open && !body.hasChildNodes() && fill(body, historyBody(view));
    card.addEventListener("toggle", draw);
    card.open = position === 0;
    document.body.append(card);
    draw();
  }
}

/** @param {HistoryView} view */
function showHistoryOfRun(view) {
  document
    .querySelector("header")
    ?.after(
      el("section", "card history", el("h2", "", "Not linearizable: ", ...scopeText(view)), ...historyBody(view)),
    );
}

{
  /** @type {HistoryView[]} */
  const views = viewData();
  if (views[0].file === null) showHistoryOfRun(views[0]);
  else showHistoryFiles(views);
}
