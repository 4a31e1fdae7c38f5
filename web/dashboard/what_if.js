// Editing the policy, replaying the queue's history under it, and applying it.
import { legendOf, Panels } from "../charts.js";
import { byId } from "../dom.js";
import { label, plural } from "../format.js";
import { layersOf, stackCharts, unpackReport, waitChart } from "../replay.js";
import { policyTable, UserTable } from "../tables.js";
import { ask, viewer } from "./api.js";
import { attempt, redraw } from "./widgets.js";

const editor = byId("policy-text");
const replayPanels = ["usage", "queue", "waits"].map((id) => new Panels(byId(`replay-${id}`)));
let inForce = { text: "" };
let editedFrom = "";
let replayed = null;

const isEdited = () => editor.value !== editedFrom.replace(/\r\n?/g, "\n");

function showEditing() {
  editor.readOnly = byId("what-if-controls").hidden = !viewer.isAdmin;
  byId("apply").disabled = byId("revert").disabled = !isEdited();
  const advice = viewer.isAdmin
    ? "Edit it, and replay this queue's history under both before you apply it."
    : "Only an admin can change it.";
  const warning = editedFrom !== inForce.text ? " Someone has changed it since you began." : "";
  redraw(byId("editing"), `${label(inForce.name)} is in force. ${advice}${warning}`);
}

function revert() {
  editor.value = editedFrom = inForce.text;
  showEditing();
}

export async function refreshPolicy() {
  inForce = await ask("GET", "policy");
  redraw(byId("drawing"), inForce.tree);
  if (!isEdited() && editedFrom !== inForce.text) revert();
  showEditing();
}

export function drawReplay() {
  byId("what-if").hidden = replayed === null;
  if (replayed === null) return;
  const { policies, users, others, remarks } = replayed;
  const size = `${plural(policies[0].jobs, "job")} of ${plural(users.length + others, "user")}, with each attempt as one.`;
  byId("replay-about").textContent = [size, ...remarks].join(" ");
  byId("replay-summary").replaceChildren(policyTable(policies));
  new UserTable(replayed).draw(byId("replay-users"), "");
  byId("replay-legend").replaceChildren(...legendOf(layersOf(policies[0], "running")));
  const { usage, queue } = stackCharts(replayed);
  [usage, queue, [waitChart(replayed, "all users", ({ waits }) => waits)]].forEach((charts, index) =>
    replayPanels[index].show(charts),
  );
}

function forgetReplay() {
  replayed = null;
  byId("policy-said").textContent = "";
  drawReplay();
  showEditing();
}

editor.oninput = forgetReplay;

byId("revert").onclick = () => {
  revert();
  forgetReplay();
  editor.focus();
};

byId("replay").onclick = () =>
  attempt(byId("policy-said"), async () => {
    const text = editor.value;
    const report = await ask("POST", "what-if", { text, span: Number(byId("replayed").value) });
    if (text !== editor.value) return "";
    replayed = unpackReport(report);
    drawReplay();
    return "Replayed below. Nothing has changed yet.";
  });

byId("apply").onclick = () =>
  attempt(byId("policy-said"), async () => {
    inForce = await ask("GET", "policy");
    if (inForce.text !== editedFrom) {
      editedFrom = inForce.text;
      throw new Error(
        "Someone has changed the policy since you began. Apply again to replace theirs, or Revert to see it.",
      );
    }
    const name = `${inForce.name.replace(/ \(edited\)$/, "")} (edited)`;
    inForce = await ask("PUT", "policy", { name, text: editor.value });
    revert();
    forgetReplay();
    editor.focus();
    return "It is in force.";
  });
