// The table of users, a page at a time, and what can be done to one.
import { byId, element } from "../dom.js";
import { count, duration, figure, label, percent, shortNames } from "../format.js";
import { heading, row, table } from "../tables.js";
import { ask, viewer } from "./api.js";
import { userName } from "./names.js";
import { jobsAddress } from "./jobs.js";
import { attempt, reviewerOf } from "./messages.js";
import { setShareNote } from "./shares.js";
import {
  action,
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
const userSaid = byId("user").querySelector(".said");
let firstUser = 0;
let openedUser = null;

export const usersAsked = () => ({
  search: byId("user-search").value.trim(),
  offset: firstUser,
  limit: usersOnAPage,
});

export const userLink = (user, name = userName(user)) => link(`user ${user}`, name, () => showUser(user));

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

const devicesOf = ({ devices }) =>
  Object.entries(devices)
    .map(([name, amount]) => `${figure(amount)} ${label(name)}`)
    .join(", ");

function userRow(user, name, short) {
  return row(
    td([userLink(user.user, name), user.paused ? quiet(" paused") : ""]),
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
    td([count(user.running), devicesOf(user) && quiet(` on ${devicesOf(user)}`)]),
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
  const names = shortNames(
    users.map(({ user }) => user),
    30,
  );
  const none = user_count === 0 ? "Nobody has submitted a job yet." : "No such user.";
  redraw(
    byId("users"),
    users.length > 0
      ? table(
          [head],
          users.map((user, index) => userRow(user, names[index], short)),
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
  byId("user-title").textContent = label(user, 256);
  byId("share-form").hidden = true;
  redraw(byId("user-facts"));
  openDialog(byId("user"));
}

const changeUser = (path, input, done, holds) =>
  attempt(userSaid, () => ask("POST", path, { user: openedUser, ...input }).then(() => done), holds);

export async function refreshUser() {
  if (!byId("user").open) return;
  const review = reviewerOf(userSaid);
  const [
    {
      users: [user],
    },
    { shares },
  ] = await Promise.all(["status", "shares"].map((path) => ask("GET", path, { user: openedUser })));
  if (user.user !== openedUser) return;
  review(user);
  const part = partOfDue(user.recent);
  const pause = user.paused
    ? action("pause", "Resume", () =>
        changeUser("resume", {}, "Their jobs start again.", ({ paused }) => !paused),
      )
    : action("pause", "Pause", () =>
        changeUser("pause", {}, "No more of their jobs start.", ({ paused }) => paused),
      );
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
    holding: devicesOf(user),
    "most running": user.max_running && count(user.max_running),
    rate: user.rate && label(user.rate),
    "run time": duration(user.service),
  });
  const maySee = viewer.isAdmin || viewer.name === user.user;
  redraw(
    byId("user-facts"),
    about,
    paragraph(viewer.isAdmin ? pause : "", " ", maySee ? jobs : ""),
    ...shares.map((each) => setShareNote(each, userSaid)),
  );
  const form = byId("share-form");
  if (form.hidden || form.dataset.share !== String(user.share)) form.share.value = user.share;
  form.dataset.share = user.share;
  form.hidden = !viewer.isAdmin || user.share === null;
}

byId("share-form").onsubmit = (event) => {
  event.preventDefault();
  const share = event.target.share.valueAsNumber;
  changeUser("share", { share }, `Their share is ${share}.`, (user) => user.share === share);
};

byId("user-search").oninput = () => {
  firstUser = 0;
  refreshSoon();
};
