// The end of one attempt's log, which is read on from where it was.
import { send } from "./api.js";
import { asOnATerminal } from "./terminal.js";

const linesAtFirst = 2000;
const charactersKept = 200_000;
const fullReply = 50_000; // after a reply of so many bytes, more may be ready

export class LogTail {
  #offset = null;
  #log = "";
  #isCut = false;
  #decoder = new TextDecoder();

  constructor(job, attempt) {
    Object.assign(this, { job, attempt, text: "(empty)" });
  }

  /** Returns whether there may be more. A reply is a line with an offset, and the bytes that are kept from there. */
  async readOn() {
    const from = this.#offset === null ? { tail: linesAtFirst } : { offset: this.#offset };
    const response = await send("GET", `jobs/${this.job}/output`, { attempt: this.attempt, ...from });
    const reply = new Uint8Array(await response.arrayBuffer());
    const bytes = reply.subarray(reply.indexOf(10) + 1);
    const offset = Number(new TextDecoder().decode(reply.subarray(0, reply.indexOf(10))));
    if (this.#offset !== null && offset > this.#offset) this.#log += "\n(some output was dropped here)\n";
    this.#isCut ||= this.#offset === null && offset > 0;
    this.#offset = offset + bytes.length;
    if (bytes.length === 0) return false;

    this.#log += this.#decoder.decode(bytes, { stream: true });
    if (this.#log.length > charactersKept) {
      // A cut at a line's start splits no terminal code.
      this.#log = this.#log.slice(-charactersKept).replace(/^[^\r\n]{0,1000}[\r\n]/, "");
      this.#isCut = true;
    }
    const start = this.#isCut
      ? `(\`fairfeed logs ${this.job} --attempt ${this.attempt}\` has the start)\n`
      : "";
    this.text = start + asOnATerminal(this.#log);
    return bytes.length >= fullReply;
  }
}
