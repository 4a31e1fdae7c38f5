// Reads the series that src/report/series.cpp writes, over a range of time.

const barsInAChart = 300;

/** Calls `visit(first, end, value)` for each run of bins in which a series is steady and not zero. */
function eachRun(packed, bins, visit) {
  let [first, end, multiple] = [0, 0, 0];
  for (let index = 1; index < packed.length; ++index) {
    if (packed[index] < 0) {
      end -= packed[index];
      continue;
    }
    if (multiple > 0) visit(first, end, multiple * packed[0]);
    [first, end, multiple] = [end, end + 1, packed[index]];
  }
  if (multiple > 0) visit(first, bins, multiple * packed[0]);
}

/** The bins of one policy that meet a range of time, joined into as many bars as a chart shows. */
export class Bars {
  #bins;
  #first;
  #end;
  #binsInABar;

  constructor({ begin, step, bins }, [from, to]) {
    this.#bins = bins;
    this.#first = Math.max(Math.floor((from - begin) / step + 1e-9), 0);
    const end = Math.max(Math.ceil((to - begin) / step - 1e-9), this.#first + 1);
    this.#binsInABar = Math.ceil((end - this.#first) / barsInAChart);
    this.count = Math.ceil((end - this.#first) / this.#binsInABar);
    this.#end = this.#first + this.count * this.#binsInABar;
    this.step = step * this.#binsInABar;
    this.edges = Array.from(
      { length: this.count + 1 },
      (_, bar) => begin + this.#first * step + bar * this.step,
    );
  }

  #each(packed, visit) {
    eachRun(packed, this.#bins, (first, end, value) => {
      const [from, to] = [Math.max(first, this.#first), Math.min(end, this.#end)];
      if (from < to) visit(from - this.#first, to - this.#first, value);
    });
  }

  #join(all, add) {
    const values = new Float64Array(this.count);
    const visit = (first, end, value) => {
      for (let bin = first; bin < end; ++bin) {
        const bar = Math.floor(bin / this.#binsInABar);
        values[bar] = add(values[bar], value);
      }
    };
    for (const packed of all) this.#each(packed, visit);
    return values;
  }

  /** Returns each bar's mean of the sum of these series. */
  means(all) {
    return this.#join(all, (sum, value) => sum + value / this.#binsInABar);
  }

  highest(packed) {
    return this.#join([packed], Math.max);
  }

  /** Returns a series' values times the seconds that they last. */
  total(packed) {
    let sum = 0;
    this.#each(packed, (first, end, value) => (sum += (end - first) * value));
    return (sum * this.step) / this.#binsInABar;
  }
}
