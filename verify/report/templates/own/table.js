// Sorts and filters the table of heads. Without scripts the table is whole, and the form hidden.
const table = document.getElementById("head-table");
const form = document.getElementById("filters");
const rows = [...table.tBodies[0].rows];
const headings = [...table.tHead.rows[0].cells];
const filters = [...form.querySelectorAll("select")];

// Controls and rows are both drawn from this, which the browser's history keeps for Back.
let view = { chosen: {}, column: 0, sign: 1 };

function show(changes) {
  view = { ...view, ...changes };
  history.replaceState(view, "");
  for (const filter of filters) filter.value = view.chosen[filter.name] ?? "";
  for (const row of rows) {
    row.hidden = filters.some(({ name, value }) => value && !row.dataset[name].split("|").includes(value));
  }
  form.count.value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} heads`;
  for (const heading of headings) heading.ariaSort = null;
  headings[view.column].ariaSort = view.sign > 0 ? "ascending" : "descending";
  table.tBodies[0].append(...[...rows].sort(order));
}

function order(...pair) {
  const [a, b] = pair.map((row) => row.cells[view.column]);
  const isMissing = (cell) => cell.textContent === "–";
  const difference =
    "value" in a.dataset ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent);
  return isMissing(a) - isMissing(b) || view.sign * difference;
}

headings.forEach((heading, column) => {
  const first = "numeric" in heading.dataset ? -1 : 1;
  heading.onclick = () => show({ column, sign: column === view.column ? -view.sign : first });
});
form.oninput = () => show({ chosen: Object.fromEntries(new FormData(form)) });
onpopstate = () => show(history.state);
form.hidden = false;
show(history.state);
