const { compare } = new Intl.Collator(undefined, { numeric: true });
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const body = heading.closest("table").tBodies[0];
    const rows = [...body.rows].map((row) => [row.cells[heading.cellIndex].textContent, row]);
    rows.sort(([a], [b]) => sign * compare(a, b));
    body.replaceChildren();
    for (const [, row] of rows) body.append(row);
  });
}
