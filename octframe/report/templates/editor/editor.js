// The editor's loop: open a scan, save its edits, show the new values, record a decision, go to the next.
// What is drawn is always what the server has saved.
"use strict";

class Editor {
  viewer = new Viewer();
  tools = new Tools(this.viewer);
  queue = new Queue();
  outbox = new Outbox();
  /** The scan on show, and the revision of it that the grader sees. */
  id = null;
  revision = null;
  /** For each scan, the server's keys of the changes to undo and to redo. */
  histories = new Map();
  /** The decision on the scan on show, unless it has none or that was reopened. */
  standing = null;

  constructor() {
    const { viewer, tools, queue, outbox } = this;
    queue.onchoose = (id) => this.open(id);
    outbox.ondone = (job, outcome) => this.saved(job, outcome);
    tools.onedit = (body, trace) => {
      if (!this.id) return trace?.remove();
      outbox.add({ path: "edit", query: { id: this.id, fingerprint: viewer.scan.fingerprint }, body, trace });
    };
    viewer.onreason = ({ name }) => tools.choose(name);
    viewer.onshow = (state) => {
      if (state.bscan !== this.bscan) {
        tools.cancel();
        $("#strokes").replaceChildren();
      }
      this.bscan = state.bscan;
      address.write({ id: queue.current, ...state });
    };
  }

  async start() {
    const { id, ...state } = address.read();
    await this.queue.load().catch((error) => this.close(error.message));
    const first = this.queue.scans.has(id) ? id : this.queue.listed[0]?.id;
    if (first) await this.open(first, first === id ? state : {});
    this.outbox.adopt();
  }

  say(text) {
    $("#message").textContent = $("#message").title = text;
    clearTimeout(this.silence);
    this.silence = setTimeout(() => ($("#message").textContent = ""), 8000);
  }

  history(id) {
    if (!this.histories.has(id)) this.histories.set(id, { undo: [], redo: [] });
    return this.histories.get(id);
  }

  /** Show a text in place of a scan. */
  close(text) {
    document.body.className = "closed";
    Object.assign($("#trouble"), { hidden: false, textContent: text });
    $("#badges").replaceChildren();
  }

  async open(id, state = {}) {
    const { viewer, queue } = this;
    const opening = (this.opening = {});
    this.id = null;
    queue.select(id);
    $("#name").textContent = id;
    document.body.classList.add("opening");
    let reply, data;
    try {
      if (queue.scans.get(id).status === "failed") throw new Error(queue.scans.get(id).reason);
      reply = await ask("scan", { id });
      data = await Viewer.unpacked(reply);
    } catch (error) {
      if (opening === this.opening) this.close(`This scan cannot be shown: ${error.message}`);
      return;
    }
    if (opening !== this.opening) return;
    Object.assign(this, { id, reason: -1 });
    document.body.className = "";
    $("#trouble").hidden = true;
    $("#note").value = localStorage.getItem((this.draft = `octframe-note-${data.scan.fingerprint}`)) ?? reply.decision?.note ?? "";
    $("#carry").value = 0;
    this.showResults(reply);
    this.showSegmentation(reply, data.scan);
    const drawn = viewer.open(data, (bscan) => `picture?${new URLSearchParams({ id, bscan, of: data.scan.fingerprint })}`, state);
    this.tools.use("draw");
    const worst = data.results.places.findIndex((place) => place.bscan === viewer.state.bscan);
    if (worst >= 0) viewer.follow((this.reason = worst));
    await drawn;
    // The server keeps the last few scans, so the next one then opens at once.
    const next = queue.following();
    if (next && opening === this.opening) ask("scan", { id: next, results: "" }).catch(() => {});
  }

  showSegmentation({ revision, edited, corrected }, { shape: [bscans, , ascans] }) {
    this.revision = revision;
    this.viewer.edited = fillRuns(new Uint8Array(bscans * ascans), edited, 1);
    this.queue.change(this.id, { corrected: corrected ? "yes" : "no" });
    for (const step of ["undo", "redo"]) $(`#${step}`).disabled = !this.history(this.id)[step].length;
  }

  showResults({ html, status, reason, findings, decision }) {
    for (const [id, content] of Object.entries(html)) $(`#${id}`).innerHTML = content;
    this.queue.change(this.id, { status, reason, findings, decision: decision?.reopened ? "reopened" : (decision?.verdict ?? "") });
    this.standing = decision?.reopened ? null : decision;
    $("#withdraw").hidden = !decision;
    $("#reopened").hidden = !decision?.reopened;
    $("#reopened").textContent = `Reopened: the result has changed since ${decision?.grader || "a grader"} ${decision?.verdict} it.`;
  }

  /** Fetch the values of the revision on show. Edits that come meanwhile share the next request. */
  async measure() {
    if (this.measuring) return;
    this.measuring = true;
    document.body.classList.add("measuring");
    try {
      for (let done = false; !done && this.id; ) {
        const { id, revision } = this;
        const reply = await ask("scan", { id, results: "" });
        const data = await Viewer.unpacked(reply);
        done = id === this.id && revision === this.revision;
        if (done && reply.revision === revision) {
          this.showResults(reply);
          this.viewer.update(data);
        } else if (done) this.outbox.jobs.length ? (done = false) : await this.refresh();
      }
      document.body.classList.remove("measuring");
    } catch (error) {
      this.say(`The values could not be updated: ${error.message}`);
    }
    this.measuring = false;
  }

  /** Show what another tab or a run of `segment` has changed. */
  async refresh() {
    const { id, revision } = this;
    if (!id) return;
    const reply = await ask("scan", { id });
    const data = await Viewer.unpacked(reply);
    if (id !== this.id || revision !== this.revision) return;
    if (data.scan.fingerprint !== this.viewer.scan.fingerprint) return this.open(id);
    this.showResults(reply);
    this.showSegmentation(reply, data.scan);
    this.viewer.update(data);
  }

  /** Undo or redo. It waits for the edits before it, since it may be taking one of them back. */
  step(from, to) {
    const { id } = this;
    const prepare = (job) => (job.query.key = this.history(id)[from].pop());
    if (id) this.outbox.add({ path: "undo", query: { id }, body: {}, prepare, to });
  }

  /** Accept, reject, or with no verdict withdraw. The decision is about the revision that the grader sees. */
  decide(verdict, stay = false) {
    const { id } = this;
    if (!id || this.outbox.jobs.some((job) => job.path === "decide" && !job.stay)) return;
    const body = { verdict, note: $("#note").value.trim(), grader: $("#grader").value.trim(), revision: this.revision };
    if (verdict && !body.grader) {
      this.say("Type your name first. It is stored with each decision.");
      return $("#grader").focus();
    }
    this.outbox.add({ path: "decide", query: { id }, body, prepare: () => true, draft: this.draft, stay });
  }

  /** A note waits in the browser until its scan has a decision. */
  keepNote() {
    if (this.id) localStorage.setItem(this.draft, $("#note").value);
  }

  amendNote() {
    if (this.standing && this.standing.note !== $("#note").value.trim()) this.decide(this.standing.verdict, true);
  }

  async saved({ path, query: { id }, body, trace, to, adopted, draft, stay }, { reply, error }) {
    const data = reply?.segmentation && id === this.id && (await Viewer.unpacked(reply));
    trace?.remove();
    if (error) {
      this.say(`Not saved: ${error.message}`);
      // What waits behind it was meant for a result with this change.
      for (const job of this.outbox.jobs) if (job.path === "decide") job.prepare = () => false;
      return error.status === 409 ? this.refresh().catch(() => {}) : undefined;
    }
    this.watchTables();
    if (body.verdict) localStorage.removeItem(draft);
    if (path === "decide") return stay ? this.measure() : this.decided(id, body.verdict);
    this.say("");
    if (adopted) this.say(`Saved an edit of ${id} that another tab had left.`);
    for (const job of this.outbox.jobs) if (job.path === "decide" && job.query.id === id) job.body.revision = reply.revision;
    if (reply.undo) this.history(id)[to ?? "undo"].push(reply.undo);
    if (reply.undo && !to) this.history(id).redo.length = 0;
    if (!data || id !== this.id) return;
    this.showSegmentation(reply, this.viewer.scan);
    this.viewer.update(data);
    this.measure();
  }

  decided(id, verdict) {
    const { queue } = this;
    const wasDoubtful = Queue.isDoubtful(queue.scans.get(id));
    queue.change(id, { decision: verdict ?? "" });
    if (id !== this.id) return;
    const next = verdict && queue.following();
    const left = next && (!wasDoubtful || Queue.isDoubtful(queue.scans.get(next))) ? "" : next ? " No doubtful scan is left." : " No scan is left.";
    this.say(verdict ? `${id} is ${verdict}.${left}` : "The decision is withdrawn.");
    if (next) this.open(next);
    else this.measure();
  }

  /** Say when the tables have caught up, or why they cannot. */
  watchTables() {
    clearTimeout(this.watching);
    this.watching = setTimeout(async () => {
      const tables = await ask("tables").catch(() => null);
      if (!tables || this.outbox.jobs.length || !$("#saved").textContent.startsWith("Saved")) return;
      $("#saved").textContent = tables.problem ? "Saved; the tables wait" : tables.behind ? "Saved" : "Saved; the tables are up to date";
      if (tables.problem) this.say(`The tables cannot be updated now: ${tables.problem}`);
      if (tables.behind) this.watchTables();
    }, 1000);
  }
}
