// Editing the policy, replaying the queue's history under it, and applying it.
import { legendOf, Panels } from "../charts.js";
import { byId } from "../dom.js";
import { count, label, plural } from "../format.js";
import { layersOf, reportIn, stackCharts, unpackReport, waitChart } from "../replay.js";
import { classTable, policyTable, usersMatching, userTable } from "../tables.js";
import { hasClasses, verdicts } from "../verdict.js";
import { ask, viewer } from "./api.js";
import { attempt, forgetMessage, reviewerOf } from "./messages.js";
import { setShareNote } from "./shares.js";
import { paragraph, redraw } from "./widgets.js";

const editor = byId("policy-text");
const replayPanels = ["usage", "queue", "waits"].map((id) => new Panels(byId(`replay-${id}`)));
const policySaid = byId("policy-said");
let inForce = null;
let editedFrom = "";
let replayed = null;

const isEdited = () => editor.value !== editedFrom.replace(/\r\n?/g, "\n");

const draftKey = () => `fairfeed ${location.pathname} draft of ${viewer.name}`;

/** An edit outlasts a reload, and the browser, until it is applied or reverted. */
function keepDraft() {
  if (isEdited()) localStorage.setItem(draftKey(), JSON.stringify({ text: editor.value, editedFrom }));
  else localStorage.removeItem(draftKey());
}

function restoreDraft() {
  const draft = viewer.isAdmin && JSON.parse(localStorage.getItem(draftKey()));
  if (!draft) return;
  editor.value = draft.text;
  editedFrom = draft.editedFrom;
}

function showEditing() {
  if (!inForce) return;
  editor.readOnly = byId("what-if-controls").hidden = !viewer.isAdmin;
  byId("apply").disabled = byId("revert").disabled = !isEdited();
  const advice = !viewer.isAdmin
    ? "Only an admin can change it."
    : isEdited()
      ? "This is your draft, which is kept until you apply or revert it."
      : "Edit it, and replay this queue's history under both before you apply it.";
  const warning = editedFrom !== inForce.text ? " Someone has changed it since you began." : "";
  redraw(byId("editing"), `The policy ${label(inForce.name)} is in force. ${advice}${warning}`);
}

function revert() {
  editor.value = editedFrom = inForce.text;
  showEditing();
}

export async function refreshPolicy() {
  const review = reviewerOf(policySaid);
  const [policy, { shares, count: all }] = await Promise.all([ask("GET", "policy"), ask("GET", "shares")]);
  if (!inForce) restoreDraft();
  if (inForce?.text !== policy.text && replayed) forgetReplay();
  inForce = policy;
  review(policy);
  redraw(byId("drawing"), inForce.tree);
  redraw(
    byId("set-shares"),
    ...shares.map((each) => setShareNote(each, policySaid)),
    all > shares.length ? paragraph(`So it is for ${count(all - shares.length)} more users.`) : "",
  );
  if (!isEdited() && editedFrom !== inForce.text) revert();
  showEditing();
}

export function drawReplay() {
  byId("what-if").hidden = replayed === null;
  if (replayed === null) return;
  const { policies, user_count, remarks } = replayed;
  const size = `${plural(policies[0].jobs, "job")} of ${plural(user_count, "user")}, with each attempt as one.`;
  byId("replay-about").textContent = [size, ...remarks].join(" ");
  byId("replay-summary").replaceChildren(
    policyTable(policies),
    hasClasses(replayed) ? classTable(policies) : "",
  );
  byId("replay-verdict").replaceChildren(...verdicts(replayed));
  byId("replay-users").replaceChildren(userTable(replayed, usersMatching(replayed)));
  const layers = layersOf(replayed);
  byId("replay-legend").replaceChildren(...legendOf(layers));
  const { usage, queue } = stackCharts(replayed, layers);
  [usage, queue, [waitChart(replayed, "all users", ({ waits }) => waits)]].forEach((charts, index) =>
    replayPanels[index].show(charts),
  );
}

function forgetReplay() {
  replayed = null;
  forgetMessage(policySaid);
  drawReplay();
  showEditing();
}

editor.oninput = () => {
  keepDraft();
  forgetReplay();
};

byId("revert").onclick = () => {
  revert();
  keepDraft();
  forgetReplay();
  editor.focus();
};

byId("replay").onclick = () =>
  attempt(policySaid, async () => {
    const text = editor.value;
    const report = await ask("POST", "what-if", { text, span: Number(byId("replayed").value) });
    if (text !== editor.value) return "";
    replayed = reportIn(unpackReport(report));
    drawReplay();
    return "Replayed below. Nothing has changed yet.";
  });

async function applyEdit(text) {
  inForce = await ask("GET", "policy");
  if (inForce.text !== editedFrom) {
    editedFrom = inForce.text;
    throw new Error(
      "Someone has changed the policy since you began. Apply again to replace theirs, or Revert to see it.",
    );
  }
  inForce = await ask("PUT", "policy", { name: "custom", text });
  revert();
  keepDraft();
  forgetReplay();
  editor.focus();
  return inForce.warning ? "It is in force, but for the shares that were set by hand." : "It is in force.";
}

byId("apply").onclick = ({ detail }) => {
  const text = editor.value;
  if (detail <= 1)
    attempt(
      policySaid,
      () => applyEdit(text),
      (policy) => policy.text === text,
    );
};
