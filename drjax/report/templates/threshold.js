// Shows the numbers of the threshold that the reader chose. It computes none of them.

const { document } = globalThis; // the linter knows no browser
const form = document.getElementById("choice");
const { threshold, prevalence } = form.elements;

// Each holds its texts by prevalence, then by threshold. A list of one serves every choice.
const places = [...document.querySelectorAll("[data-texts]")].map((element) => ({
  element,
  texts: JSON.parse(element.dataset.texts),
}));
const pick = (list, index) => list[list.length === 1 ? 0 : index];

function show() {
  for (const { element, texts } of places) {
    element.textContent = pick(pick(texts, prevalence.selectedIndex), threshold.valueAsNumber);
  }
  threshold.setAttribute("aria-valuetext", document.getElementById("chosen").textContent);
}

form.addEventListener("input", show);
form.addEventListener("reset", () => setTimeout(show)); // the event comes before the change
form.hidden = false;
show();
