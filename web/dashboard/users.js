// The table of users, a page at a time, and what can be done to one.
import { byId, element } from "../dom.js";
import { count, duration, figure, label, percent } from "../format.js";
import { heading, row, table } from "../tables.js";
import { ask, viewer } from "./api.js";
import { jobsAddress } from "./jobs.js";
import {
  attempt,
  button,
  facts,
  link,
  openDialog,
  paragraph,
  quiet,
  redraw,
  refreshSoon,
  td,
} from "./widgets.js";

const usersOnAPage = 25;
let firstUser = 0;
let openedUser = null;

export const usersAsked = () => ({
  search: byId("user-search").value.trim(),
  offset: firstUser,
  limit: usersOnAPage,
});

export const userLink = (user) => link(`user ${user}`, label(user), () => showUser(user));

const partOfDue = ({ service, entitlement }) => (entitlement > 0 ? Math.max(service, 0) / entitlement : null);

/** The mark is at all that was due. */
function gauge(recent, isShort) {
  const part = partOfDue(recent);
  if (part === null) return quiet("-");
  const filled = element("span");
  filled.style.width = `${Math.min(Math.round(50 * part), 100)}%`;
  return [
    element("span", { className: `gauge ${isShort ? "worse" : "fine"}` }, filled),
    `${count(100 * part)}%`,
  ];
}

function userRow(user, short) {
  return row(
    td([userLink(user.user), user.paused ? quiet(" paused") : ""]),
    td(user.share === null ? "-" : figure(user.share)),
    td(
      gauge(
        user.recent,
        short.some((each) => each.user === user.user),
      ),
      "text",
    ),
    td(count(user.queued)),
    td(user.oldest_wait === null ? "-" : duration(user.oldest_wait)),
    td(count(user.running)),
    td(count(user.done)),
    td(count(user.failed), user.failed > 0 ? "worse" : ""),
    td(duration(user.service)),
  );
}

export function drawUsers({ users, user_count }, { short }) {
  const titles = [
    "user",
    "share",
    "served, of what was due",
    "queued",
    "oldest wait",
    "running",
    "done",
    "failed",
    "run time",
  ];
  const head = row(...titles.map((title, index) => heading(title, { className: index === 2 ? "text" : "" })));
  const none = user_count === 0 ? "Nobody has submitted a job yet." : "No such user.";
  redraw(
    byId("users"),
    users.length > 0
      ? table(
          [head],
          users.map((user) => userRow(user, short)),
        )
      : paragraph(none),
  );

  const turn = (step) => () => {
    firstUser = Math.max(firstUser + step * usersOnAPage, 0);
    refreshSoon();
  };
  const isLast = users.length < usersOnAPage || firstUser + users.length >= user_count;
  const total = usersAsked().search ? "" : ` of ${count(user_count)}`;
  const pager = [
    button("previous", "‹", turn(-1), { ariaLabel: "Previous users", disabled: firstUser === 0 }),
    ` ${count(firstUser + 1)} to ${count(firstUser + users.length)}${total}, the busiest first `,
    button("next", "›", turn(1), { ariaLabel: "Next users", disabled: isLast }),
  ];
  redraw(byId("user-pager"), ...(firstUser === 0 && isLast ? [] : pager));
}

function showUser(user) {
  openedUser = user;
  byId("user-title").textContent = label(user, 100);
  byId("share-form").hidden = true;
  redraw(byId("user-facts"));
  openDialog(byId("user"));
}

const changeUser = (path, input, done) =>
  attempt(byId("user").querySelector(".said"), async () => {
    await ask("POST", path, { user: openedUser, ...input });
    return done;
  });

export async function refreshUser() {
  if (!byId("user").open) return;
  const [user] = (await ask("GET", "status", { user: openedUser })).users;
  if (user.user !== openedUser) return;
  const part = partOfDue(user.recent);
  const pause = user.paused
    ? button("pause", "Resume", () => changeUser("resume", {}, "Their jobs start again."))
    : button("pause", "Pause", () => changeUser("pause", {}, "No more of their jobs start."));
  const jobs = element(
    "a",
    { href: jobsAddress({ user: user.user }), onclick: () => byId("user").close() },
    "Their jobs",
  );
  const about = facts({
    share: user.share !== null && figure(user.share),
    "served lately": part !== null && `${percent(part)} of what was due`,
    jobs: ["queued", "running", "done", "failed", "cancelled"]
      .map((state) => `${count(user[state])} ${state}`)
      .join(", "),
    "run time": duration(user.service),
  });
  const maySee = viewer.isAdmin || viewer.name === user.user;
  redraw(byId("user-facts"), about, paragraph(viewer.isAdmin ? pause : "", " ", maySee ? jobs : ""));
  if (byId("share-form").hidden && viewer.isAdmin && user.share !== null) {
    byId("share-form").share.value = user.share;
    byId("share-form").hidden = false;
  }
}

byId("share-form").onsubmit = (event) => {
  event.preventDefault();
  const share = event.target.share.valueAsNumber;
  changeUser("share", { share }, `Their share is ${share}.`);
};

byId("user-search").oninput = () => {
  firstUser = 0;
  refreshSoon();
};
