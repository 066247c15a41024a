// Makes a page print whole on A4. A table that is too wide is divided into several, which repeat its first
// column. An element of the class "one-page" is scaled down until it fits one sheet. What is folded
// away is printed too, unless it is "optional".
(() => {
  const SHEET_HEIGHT = (268 * 96) / 25.4;
  const SMALLEST_TABLE = 0.85;
  const root = document.documentElement;
  const undo = [];

  function scale(target, zoom) {
    target.style.zoom = zoom;
    undo.push(() => (target.style.zoom = ""));
  }

  /** The table's columns after the first, in groups that fit beside it. */
  function columnGroups(widths, room) {
    const groups = [];
    let used = Infinity;
    widths.slice(1).forEach((width, index) => {
      if (used + width > room) {
        groups.push([]);
        used = widths[0];
      }
      groups.at(-1).push(index + 1);
      used += width;
    });
    return groups;
  }

  function withColumns(table, columns) {
    const copy = table.cloneNode();
    copy.removeAttribute("id");
    for (const part of table.children) {
      const rows = [...(part.rows ?? [])].map((row) => element("tr", {}, ...columns.map((k) => row.cells[k].cloneNode(true))));
      copy.appendChild(part.cloneNode(!part.rows)).append(...rows);
    }
    return copy;
  }

  function fitTable(table) {
    const room = table.parentElement.clientWidth;
    if (!room || table.offsetWidth <= room) return;
    const cells = [...table.rows[0].cells];
    const regular = [...table.rows].every((row) => row.cells.length === cells.length);
    let parts = [table];
    if (regular && cells.length > 2 && room / table.offsetWidth < SMALLEST_TABLE) {
      parts = columnGroups(cells.map((cell) => cell.offsetWidth), room).map((group) => withColumns(table, [0, ...group]));
      table.after(...parts);
      table.classList.add("divided");
      undo.push(() => table.classList.remove("divided"), ...parts.map((part) => () => part.remove()));
    }
    for (const part of parts) if (part.offsetWidth > room) scale(part, (0.98 * room) / part.offsetWidth);
  }

  function fitSheet(sheet) {
    for (let zoom = 0.96; zoom > 0.4 && sheet.getBoundingClientRect().height > SHEET_HEIGHT; zoom -= 0.04) scale(sheet, zoom);
  }

  /** A page's own script can prepare for either form by listening to the event "paper". */
  function usePaper(wanted) {
    if (wanted === root.classList.contains("paper")) return;
    for (const step of undo.splice(0)) step();
    root.classList.toggle("paper", wanted);
    dispatchEvent(new CustomEvent("paper", { detail: wanted }));
    if (!wanted) return;
    for (const folded of $$("details:not([open], .optional)")) {
      folded.open = true;
      undo.push(() => (folded.open = false));
    }
    $$("table").forEach(fitTable);
    $$(".one-page").forEach(fitSheet);
  }

  // Not the media query "print": Chromium can report it as false while it counts the sheets, and then prints too few.
  addEventListener("beforeprint", () => usePaper(true));
  addEventListener("afterprint", () => usePaper(false));
})();
