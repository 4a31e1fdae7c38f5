// Users' names, shortened so that no two of those that the page has shown look alike.
import { shortName, shortNames } from "../format.js";

const namesRemembered = 200;
const longNames = new Set();

export function userName(user, most = 40) {
  const short = shortName(user, most);
  if (user.length <= most) return short;
  if (longNames.size >= namesRemembered) longNames.clear();
  const alike = [...longNames.add(user)].filter((other) => shortName(other, most) === short);
  return shortNames(alike, most)[alike.indexOf(user)];
}
