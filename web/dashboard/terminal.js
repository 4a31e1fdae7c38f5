// What a terminal would show of a log: a progress bar that redraws itself is one line, and other codes are dropped.
import { plain } from "../format.js";

// A control sequence, a string command such as a title or a link, any other escape, or a character that moves the cursor.
// At the end of the text any of them may be unfinished.
const terminalCodes =
  // eslint-disable-next-line no-control-regex
  /\x1b\[([0-?]*)[ -/]*([@-~]|$)|\x1b[\]P_^][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]?|[\r\n\b\x07]/g;
const widestMove = 500;

class Screen {
  lines = [""];
  row = 0;
  column = 0;

  write(text) {
    if (text === "") return;
    const line = this.lines[this.row].padEnd(this.column);
    this.lines[this.row] = line.slice(0, this.column) + text + line.slice(this.column + text.length);
    this.column += text.length;
  }

  newLine() {
    this.lines[++this.row] ??= "";
    this.column = 0;
  }

  /** Colours, and moves to a place on a screen whose size is not known, do nothing. */
  obey(command, number) {
    const steps = Math.min(number || 1, widestMove);
    const line = this.lines[this.row];
    if ("AF".includes(command)) this.row = Math.max(this.row - steps, 0);
    if ("BE".includes(command)) this.row = Math.min(this.row + steps, this.lines.length - 1);
    if ("EF".includes(command)) this.column = 0;
    if (command === "C") this.column = Math.max(Math.min(this.column + steps, widestMove), this.column);
    if (command === "D") this.column = Math.max(this.column - steps, 0);
    if (command === "G") this.column = steps - 1;
    if (command === "K")
      this.lines[this.row] =
        [line.slice(0, this.column), " ".repeat(this.column) + line.slice(this.column)][number] ?? "";
    if (command === "J" && number === 0) this.lines.splice(this.row, Infinity, line.slice(0, this.column));
  }
}

export function asOnATerminal(log) {
  const screen = new Screen();
  let at = 0;
  for (const { 0: code, 1: numbers, 2: command, index } of log.matchAll(terminalCodes)) {
    screen.write(log.slice(at, index));
    at = index + code.length;
    if (code === "\n") screen.newLine();
    else if (code === "\r") screen.column = 0;
    else if (code === "\b") screen.obey("D", 1);
    else if (command) screen.obey(command, Number.parseInt(numbers) || 0);
  }
  screen.write(log.slice(at));
  return plain(screen.lines.join("\n"));
}
