// The shares that an admin has set by hand, which win over the policy's.
import { figure } from "../format.js";
import { ask, viewer } from "./api.js";
import { userName } from "./names.js";
import { attempt } from "./messages.js";
import { action, paragraph } from "./widgets.js";

/** Says which share wins, and offers an admin to unset it. A refusal goes to `place`. */
export function setShareNote({ user, share, policy_share }, place) {
  const unset = () => attempt(place, () => ask("DELETE", "shares", { user }).then(() => ""));
  return paragraph(
    `The share of ${userName(user)} is ${figure(share)}. It was set by hand, which wins over the policy's ${figure(policy_share)}. `,
    viewer.isAdmin ? action(`unset ${user}`, "Unset", unset) : "",
  );
}
