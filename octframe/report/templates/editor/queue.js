// The list of scans. Its order stays as it was when the page opened, and only the rows in sight are drawn.
"use strict";

class Queue {
  static ROW_PX = 44;
  static isDecided = ({ decision }) => decision === "accepted" || decision === "rejected";
  static isOpen = (scan) => scan.status !== "failed" && !Queue.isDecided(scan);
  static isDoubtful = (scan) => Queue.isOpen(scan) && (scan.status === "review" || scan.decision === "reopened");

  scans = new Map();
  listed = [];
  current = null;
  /** Called with the id of a scan that was clicked. */
  onchoose = () => {};

  constructor() {
    $("#list").onscroll = () => this.drawRows();
    new ResizeObserver(() => this.drawRows()).observe($("#list"));
    $("#search").oninput = () => this.draw();
    $("#list").onclick = (event) => {
      const row = event.target.closest("a");
      if (!row || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      this.onchoose(row.dataset.id);
    };
  }

  async load() {
    const { columns, rows } = await ask("queue");
    for (const row of rows) this.scans.set(row[0], Object.fromEntries(columns.map((name, k) => [name, row[k]])));
    this.draw();
  }

  change(id, fields) {
    Object.assign(this.scans.get(id) ?? {}, fields);
    this.draw();
  }

  select(id) {
    this.current = id;
    const [list, top] = [$("#list"), this.index() * Queue.ROW_PX];
    list.scrollTop = clamp(list.scrollTop, top + 2 * Queue.ROW_PX - list.clientHeight, top - Queue.ROW_PX);
    this.drawRows();
  }

  index() {
    return this.listed.findIndex(({ id }) => id === this.current);
  }

  /** The id of the scan that is listed `step` rows from the current one. */
  neighbour(step) {
    return this.listed[this.index() + step]?.id;
  }

  /** The id of the scan to go to after a decision: the next doubtful one, or else the next undecided one. */
  following() {
    const others = [...this.listed.slice(this.index() + 1), ...this.listed.slice(0, Math.max(this.index(), 0))];
    return (others.find(Queue.isDoubtful) ?? others.find(Queue.isOpen))?.id;
  }

  draw() {
    const all = [...this.scans.values()];
    const words = $("#search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const textOf = (scan) => Object.values({ ...scan, corrected: scan.corrected === "yes" ? "corrected" : "" }).join(" ").toLowerCase();
    this.listed = all.filter((scan) => words.every((word) => textOf(scan).includes(word)));
    const count = (test) => all.filter(test).length.toLocaleString("en");
    $("#progress").replaceChildren(
      element("b", {}, `${count(Queue.isDoubtful)} doubtful left`),
      element("br"),
      `${count(Queue.isDecided)} of ${count(() => true)} decided`,
    );
    $("#list > div").style.height = `${this.listed.length * Queue.ROW_PX}px`;
    this.drawRows();
  }

  drawRows() {
    const first = Math.max(Math.floor($("#list").scrollTop / Queue.ROW_PX) - 2, 0);
    const rows = this.listed.slice(first, first + 5 + Math.ceil($("#list").clientHeight / Queue.ROW_PX)).map((scan, k) => {
      const state = scan.decision || scan.status;
      const about = [scan.corrected === "yes" && "corrected", scan.findings, scan.reason].filter(Boolean).join(" · ");
      const row = element(
        "a",
        { href: address.text({ id: scan.id }), title: `${scan.id}\n${about}`, ariaCurrent: scan.id === this.current, style: `top: ${(first + k) * Queue.ROW_PX}px` },
        element("b", {}, scan.id),
        element("span", { className: `badge ${state}` }, state),
        element("small", {}, about),
      );
      return set(row, { "data-id": scan.id });
    });
    $("#list > div").replaceChildren(...rows);
    $("#previous").disabled = !this.neighbour(-1);
    $("#next").disabled = !this.neighbour(1);
  }
}
