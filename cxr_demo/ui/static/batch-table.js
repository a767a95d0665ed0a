// The batch results: a table that stays sorted and filtered while rows are added.

import { config } from "./config.js";
import { createElement, queryAll, queryOne } from "./dom.js";

const collator = new Intl.Collator(undefined, { numeric: true });

/** A row is {entry, tasks}, where tasks[task] is a serialized ui.batch_rows.BatchRow. */
export class BatchTable {
  rows = [];
  #form = queryOne("#batch-controls");
  #body = queryOne("#batch-table tbody");
  #headers = queryAll("#batch-table thead th");
  #openRow;
  #sortOrder = null;

  constructor(openRow) {
    this.#openRow = openRow;
    for (const header of this.#headers) header.onclick = () => this.#toggleSort(header);
    this.#form.addEventListener("change", ({ target }) => {
      if (target.name === "task") this.rows.forEach((row) => this.#renderCells(row));
      this.#render();
    });
  }

  get task() {
    return this.#form.elements.task.value;
  }

  /** Remove all rows, and reset the filter so that it hides none of the next ones. */
  clear() {
    this.rows = [];
    this.#body.replaceChildren();
    this.#form.elements.filter.value = "all";
    this.#render();
  }

  addRows(rows) {
    for (const row of rows) {
      row.element = createElement("tr", { onclick: () => this.#handleRowClick(row) });
      this.#renderCells(row);
      this.rows.push(row);
    }
    this.#render();
  }

  #handleRowClick(row) {
    // A click that ends a text selection in the row does not open it.
    const selection = getSelection();
    if (!selection.isCollapsed && row.element.contains(selection.anchorNode)) return;
    for (const { element } of this.rows)
      element.setAttribute("aria-current", element === row.element);
    this.#openRow(row);
  }

  #isColumnHidden({ dataset }) {
    return "label" in dataset && !config.classesByTask[this.task].includes(dataset.label);
  }

  #renderCells(row) {
    const nameButton = createElement("button", { className: "file-name" }, row.entry.name);
    const cells = row.tasks[this.task].cells.map(({ text, probability, tone }, index) => {
      const header = this.#headers[index + 1];
      const content = tone ? createElement("span", { className: `badge ${tone}` }, text) : text;
      const properties = { className: header.className, hidden: this.#isColumnHidden(header) };
      const cell = createElement("td", properties, content);
      if (probability !== null) cell.style.setProperty("--probability", probability);
      return cell;
    });
    row.element.replaceChildren(createElement("th", { scope: "row" }, nameButton), ...cells);
  }

  #toggleSort(header) {
    const columnIndex = header.cellIndex;
    const isNumeric = "label" in header.dataset;
    const isSameColumn = this.#sortOrder?.columnIndex === columnIndex;
    const direction = isSameColumn ? -this.#sortOrder.direction : isNumeric ? -1 : 1;
    this.#sortOrder = { columnIndex, isNumeric, direction };
    for (const otherHeader of this.#headers) otherHeader.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    this.#render();
  }

  #compareRows(firstRow, secondRow) {
    if (!this.#sortOrder) return 0;
    const { columnIndex, isNumeric, direction } = this.#sortOrder;
    const [first, second] = [firstRow, secondRow].map(({ entry, tasks }) =>
      columnIndex ? tasks[this.task].cells[columnIndex - 1] : { text: entry.name },
    );
    if (!isNumeric) return direction * collator.compare(first.text, second.text);
    // Rows with no probability come last in both directions.
    const missingOrder = (first.probability === null) - (second.probability === null);
    return missingOrder || direction * (first.probability - second.probability);
  }

  #matchesFilter(row, filter) {
    return row.tasks[this.task].filters[this.#form.elements.model.value].includes(filter);
  }

  #render() {
    const { filter } = this.#form.elements;
    for (const input of filter) {
      const option = input.closest("label");
      const rowCount = this.rows.filter((row) => this.#matchesFilter(row, input.value)).length;
      queryOne(".count", option).textContent = rowCount;
      option.hidden = this.#isColumnHidden(option);
      if (option.hidden && input.checked) filter.value = "all";
    }
    for (const header of this.#headers) header.hidden = this.#isColumnHidden(header);

    const sortedRows = [...this.rows].sort((first, second) => this.#compareRows(first, second));
    for (const [index, row] of sortedRows.entries()) {
      row.element.hidden = !this.#matchesFilter(row, filter.value);
      // Moving an element drops its focus, so only misplaced rows are moved.
      const currentElement = this.#body.rows[index] ?? null;
      if (currentElement !== row.element) this.#body.insertBefore(row.element, currentElement);
    }
    queryOne("#batch-results").hidden = !this.rows.length;
    queryOne("#batch-no-match").hidden = this.rows.some(({ element }) => !element.hidden);
  }
}
