// The standing problems, each with the change that caused it.

/** @import {Cause, Event, Key, Problem, ProblemList, Survey} from "../replies.js" */
/** @import {Tab} from "./pane.js" */
import { go, stretch, view } from "../address.js";
import { query } from "../calls.js";
import { html } from "../dom.js";
import { drawFields } from "../fields.js";
import { remembered } from "../screen.js";
import { inspect, showHistory } from "../steps.js";
import { shown } from "../timeline.js";
import { absence, link, more, notice, prose, sign, some } from "../widgets.js";
import { SECOND, count, dated, micros, named } from "../words.js";
import { caption } from "./picture.js";

const GROUPS_SHOWN = 20;
const PROBLEMS_PER_GROUP = 3;
const HERE = { tab: "problems", about: "" };

const askInNamespace = query("problems");

/** @type {Tab} */
export function problemsTab(scene) {
  const { survey, moment, problems: all } = scene;
  const answer = view.namespace ? askInNamespace({ at: moment.at, namespace: view.namespace }, moment.version) : all;
  const { reply, request, error } = answer;
  if (error || !reply) return { isCurrent: true, content: [caption(scene), absence(answer)] };
  const elsewhere = answer.isCurrent && all.isCurrent ? (all.reply?.problems.length ?? 0) - reply.problems.length : 0;
  const place = request.namespace ? ` in ${request.namespace}` : "";
  const warnings = reply.warnings.filter((it) => !survey.warnings.includes(it) && !survey.caveats.includes(it));
  const content = [
    caption(
      scene,
      elsewhere > 0 && link(`${count(elsewhere, "problem")} outside ${view.namespace}`, () => go({ namespace: "" })),
    ),
    warnings.map((warning) => notice(warning)),
    reply.problems.length === 0 && nothing(reply, place),
    some("problems", groups(reply.problems), GROUPS_SHOWN, (group) => card(group, survey)),
  ];
  return { isCurrent: answer.isCurrent, content };
}

/** @param {ProblemList} list @param {string} place */
function nothing({ lookedAt, notRecorded }, place) {
  const objects = Object.values(lookedAt).reduce((sum, amount) => sum + amount, 0);
  const kinds = new Intl.ListFormat("en", { type: "disjunction" }).format(notRecorded);
  return html(
    "div.empty",
    {},
    html("h2", {}, `No problem stands${place} at this moment`),
    html("p", {}, objects > 0 ? `reckon looked at ${count(objects, "object")}.` : "There is no object to look at."),
    notRecorded.length > 0 && html("p", {}, `No ${kinds} is recorded, so their faults are not seen.`),
  );
}

/** The problems that have one cause together, the one that the others follow from first. @param {Problem[]} problems */
function groups(problems) {
  const leaders = new Set(problems.map(({ follows }) => follows));
  const byRoot = Map.groupBy(problems, ({ object, follows, causes: [cause] }, at) =>
    cause ? `${cause.seq} ${cause.object}` : (follows ?? (leaders.has(object) ? object : at)),
  );
  return [...byRoot.values()].map((group) =>
    group.toSorted((a, b) => Number(Boolean(a.follows)) - Number(Boolean(b.follows))),
  );
}

/** @param {Problem[]} group @param {Survey} survey */
function card(group, survey) {
  const id = `${group[0].rule} ${group[0].object}`;
  const symptoms = some(id, group, PROBLEMS_PER_GROUP, (problem) => symptom(problem, survey));
  // The store's and the mirror's own problems are not of a kind that a change explains.
  const isDiagnosed = survey.lanes.some((lane) => lane.name === group[0].actor);
  return html(
    "article.problem",
    { "data-id": id, "data-basis": group[0].basis },
    html("div.symptoms", {}, symptoms),
    isDiagnosed && html("div.causes", {}, diagnosis(id, group[0])),
  );
}

/** @param {Problem} problem @param {Survey} survey */
function symptom(problem, survey) {
  const { actor, rule, object, basis, message, nextStep, related, follows } = problem;
  const [headline, ...rest] = message.split("\n");
  const picture = link(actor === "workloads" ? "Show it over time" : "Show its picture", () =>
    showPicture(problem, survey),
  );
  const [areListed, list] = remembered(`related ${rule} ${object}`, false);
  const alike = link(`Also shows in ${count(related.length, "object")}`, () => list(!areListed));
  const chip = (/** @type {Key} */ key) => html("button.chip", { onclick: () => showHistory(key) }, named(key));
  return html(
    "div.symptom",
    { "data-id": `${rule} ${object}` },
    html(
      "p.kicker",
      {},
      html("span.basis", { "data-basis": basis }, basis),
      html("span", {}, `${named(object)} · ${rule}`),
    ),
    html("h3", {}, prose(headline)),
    rest.map((line) => html("p", {}, prose(line))),
    follows && html("p.muted", {}, `It follows from the problem of ${named(follows)}.`),
    html("p.next", {}, html("b", {}, "Next: "), advice(nextStep)),
    html(
      "p.links",
      {},
      since(problem, survey),
      survey.pictures.includes(actor) && picture,
      related.length > 0 && alike,
    ),
    areListed && html("p.chips", {}, related.map(chip)),
  );
}

/** A bare command is set as code, and is not broken within a word. @param {string} nextStep */
function advice(nextStep) {
  if (!/^(kubectl|reckon) [^`]*[^.`]$/.test(nextStep)) return prose(nextStep);
  const words = nextStep.split(" ").map((word, at) => [at > 0 && " ", html("span", {}, word)]);
  return html("code", {}, words);
}

/**
 * A link to the write that left the problem as it is.
 * @param {Problem} problem
 * @param {Survey} survey
 */
function since(problem, { base }) {
  const { actor, object, since, beganAt, causes } = problem;
  const isKept = since !== null && since.seq > base;
  // A workload's problem is raised once it has lasted, by whatever input comes then.
  if (!isKept || actor === "workloads") {
    const time = beganAt ?? (isKept ? since.time : undefined);
    return html("span.since.muted", {}, `Since ${time ? dated(time) : "before the history that is kept"}`);
  }
  const edit = laterEdit(problem);
  const written = edit ? objectOf(edit) : (causes.find((cause) => cause.seq === since.seq)?.object ?? object);
  const onclick = () => inspect(HERE, (edit ?? since).seq, written);
  return html(
    "button.link.since",
    { onclick },
    `Since ${dated(beganAt ?? since.time)}`,
    edit && `, last edited ${dated(edit.time)}`,
  );
}

/**
 * The latest edit, since a problem was raised, of the very fields that it depends on. What the `workloads` decider
 * lists instead are the edits that it has ruled out.
 * @param {Problem} problem
 */
function laterEdit({ actor, since, alsoChanged: [edit] }) {
  return actor !== "workloads" && edit && since && edit.seq > since.seq ? edit : undefined;
}

/** @param {Event} event @returns {Key} */
function objectOf({ changes, notes }) {
  return changes[0]?.object ?? notes.find((note) => note.type === "audited")?.key ?? "";
}

/** @param {Problem} problem @param {Survey} survey */
function showPicture({ actor, object, since, beganAt, causes }, { recorded }) {
  const [from, until] = shown() ?? [0, 0];
  const end = recorded ? Math.min(until, micros(recorded[1])) : until;
  const times = [causes[0]?.change.time, beganAt, since?.time];
  const start = Math.min(...times.map((time) => (time ? micros(time) : end)));
  const length = Math.max(end - start, 60 * SECOND);
  // Where the incident is off the bands, or a sliver of them, they are fitted to it.
  const isHardToSee = actor === "workloads" && (start < from || length < (until - from) / 10);
  const held = stretch(end - 1.5 * length, Math.min(until, end + length / 20));
  go({ tab: actor, about: object, ...(isHardToSee ? { held } : {}) });
}

/** @param {string} id @param {Problem} problem */
function diagnosis(id, problem) {
  const { causes, editedAgain, awaitsRestart, remedy, follows, lastWorked, alsoChanged, alsoChangedCount, unknown } =
    problem;
  const [isOpen, open] = remembered(`other edits ${id}`, false);
  // Both sides of a fight, and all that came in one transaction, are the cause together.
  const end = causes.findIndex((cause) => !cause.certain && cause.seq !== causes[0].seq);
  const leading = end < 0 ? causes : causes.slice(0, end);
  const latest = laterEdit(problem) ?? editedAgain.at(0);
  const unlikely = causes.slice(leading.length);
  const bystanders = alsoChanged.filter((it) => it.seq !== latest?.seq);
  const others = unlikely.length + alsoChangedCount - (alsoChanged.length - bystanders.length);
  const unread = alsoChangedCount - alsoChanged.length;
  const unchanged = `nothing that it depends on has changed${lastWorked ? ` since ${dated(lastWorked)}` : ""}`;
  const unexplained = follows
    ? `Its cause is that of the problem of ${named(follows)}.`
    : unknown.length > 0
      ? "No recorded change explains it."
      : alsoChangedCount > 0
        ? "No change explains it, as far as the objects show."
        : `No change explains it: ${unchanged}.`;
  const verdict = awaitsRestart ? "which may be the fix" : "which left it broken";
  return [
    latest && edit(id, `Last edit, ${verdict}`, latest),
    some(`causes ${id}`, leading, 2, (it) =>
      cause(id, it.certain ? "Cause" : it === causes[0] ? "Likely cause" : "Together with", it),
    ),
    causes.length === 0 && html("p", {}, unexplained),
    unknown.map((sentence) => notice(sentence)),
    remedy.map((command, at) => html("p.next", {}, html("b", {}, at === 0 ? "Next: " : "Then: "), advice(command))),
    others > 0 && !isOpen && more(`Also changed: ${count(others, "edit")}`, () => open(true)),
    isOpen && unlikely.map((it) => cause(id, "Also possible", it)),
    isOpen && bystanders.map((it) => edit(id, "Also changed", it)),
    isOpen && unread > 0 && html("p.muted", {}, `The list of changes has ${count(unread, "earlier edit")}.`),
  ];
}

/** @param {string} id @param {string} title @param {Cause} cause */
function cause(id, title, { change, object, user, reason }) {
  return edit(id, title, change, { object, user, reason });
}

/** @param {string} id @param {string} title @param {Event} event @param {Partial<Cause>} [known] */
function edit(id, title, event, { object = objectOf(event), user, reason } = {}) {
  const change = event.changes.at(0);
  const managers = change?.managers && `field manager ${change.managers.join(", ")}`;
  const author = user ?? change?.author?.user ?? managers ?? "an unknown user";
  const onclick = () => inspect(HERE, event.seq, object);
  const verb = change ? change.action : "written to";
  return html(
    "div.cause",
    { "data-id": `${event.seq} ${object}` },
    html("p.kicker", {}, html("b", {}, title), html("span", {}, `${dated(event.time)} · seq ${event.seq}`)),
    html(
      "p",
      {},
      sign(change?.action ?? "updated"),
      " ",
      html("button.link", { title: "Show this change", onclick }, named(object)),
      ` ${verb} by `,
      html("b", {}, author),
    ),
    !change && html("p.muted", {}, "What it changed is not logged."),
    change && drawFields(`${id} ${event.seq} ${object}`, change.fields),
    reason && html("p.muted", {}, prose(reason)),
  );
}
