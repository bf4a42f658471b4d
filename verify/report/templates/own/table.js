// Sorts and filters the table of heads. Without scripts the table is whole, and the form hidden.
const table = document.getElementById("head-table");
const form = document.getElementById("filters");
const rows = [...table.tBodies[0].rows];

function filter() {
  const words = form.words.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const row of rows) {
    const [name, ...labels] = [...row.cells].slice(0, 4).map((c) => c.textContent.trim().toLowerCase());
    const isLayer = (word) => word.endsWith(".") && name.startsWith(word);
    const fits = (word) => word === name || isLayer(word) || labels.some((l) => l.includes(word));
    row.hidden =
      !words.every(fits) ||
      (form.kind.value !== "" && form.kind.value !== row.dataset.kind) ||
      (form.matched.checked && !row.dataset.matched);
  }
  form.count.value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} heads`;
}

function sort(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const each of heading.parentNode.cells) each.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const cell = (row) => row.cells[heading.cellIndex];
  const isMissing = (row) => cell(row).textContent === "–";
  const compare = (a, b) =>
    "value" in a.dataset ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent);
  const order = (a, b) => isMissing(a) - isMissing(b) || sign * compare(cell(a), cell(b));
  table.tBodies[0].append(...[...rows].sort(order));
}

for (const heading of table.tHead.rows[0].cells) heading.onclick = () => sort(heading);
form.oninput = filter;
form.onsubmit = (event) => event.preventDefault();
form.hidden = false;
filter();
