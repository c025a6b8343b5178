// Text from the run only ever goes into textContent or an attribute's value, so it stays text.

const element = (id) => document.getElementById(id);
const liked = new Map();

async function ask(path, body) {
  const token = element("token").value.trim();
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers });
  const answer = await response.json();
  element("entrance").hidden = response.status !== 401;
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Shows only the latest call's answer, since an earlier one may arrive after it.
function latest(request, show) {
  let calls = 0;
  return async () => {
    const call = ++calls;
    try {
      const answer = await request();
      if (call !== calls) return;
      element("problem").textContent = "";
      show(answer);
    } catch (error) {
      element("problem").textContent = error.message;
    }
  };
}

function row(entry, aside = "") {
  const name = entry.title || entry.item;
  const line = element("row").content.firstElementChild.cloneNode(true);
  const [like, similar] = line.querySelectorAll("button");
  line.querySelector(".title").textContent = name;
  line.querySelector(".aside").textContent = aside;
  like.dataset.item = entry.item;
  like.setAttribute("aria-label", `Like ${name}`);
  like.setAttribute("aria-pressed", liked.has(entry.item));
  like.onclick = () => toggleLike(entry);
  similar.setAttribute("aria-label", `Similar to ${name}`);
  similar.onclick = () => toggleSimilar(entry, similar, line.querySelector("ul"));
  return line;
}

// The keyboard's place must not be lost with the row that held it.
function fill(list, rows, refuge) {
  const place = [...list.children].findIndex((line) => line.contains(document.activeElement));
  list.replaceChildren(...rows);
  if (place >= 0) (rows[Math.min(place, rows.length - 1)]?.querySelector("button") ?? refuge).focus();
}

function toggleLike(entry) {
  if (!liked.delete(entry.item)) liked.set(entry.item, entry);
  for (const button of document.querySelectorAll(".like")) {
    button.setAttribute("aria-pressed", liked.has(button.dataset.item));
  }
  element("liked-heading").hidden = liked.size === 0;
  fill(element("liked"), [...liked.values()].map((each) => row(each)), element("search"));
  showList();
}

function toggleSimilar(entry, button, list) {
  list.hidden = !list.hidden;
  button.setAttribute("aria-expanded", !list.hidden);
  const request = () => ask(`similar?${new URLSearchParams({ item: entry.item, n: 5 })}`);
  if (!list.hidden) latest(request, (answer) => fill(list, answer.similar.map((each) => row(each)), button))();
}

const showFound = latest(
  () => ask(`search?${new URLSearchParams({ q: element("search").value, n: 5 })}`),
  ({ items }) => {
    element("search-status").textContent = items.length ? "" : "No title has those words.";
    fill(element("found"), items.map((each) => row(each, each.genres.join(", "))), element("search"));
  },
);

const showList = latest(
  () => ask("recommend", { history: [...liked.keys()].map((item) => ({ item })), explain: true }),
  ({ recommendations, popular }) => {
    const basis = `From the ${liked.size === 1 ? "title" : `${liked.size} titles`} that you liked.`;
    element("list-status").textContent = popular ? "The most popular, until you like something." : basis;
    const reason = ({ because }) => because && `Because of ${because.replaceAll(" | ", "; ")}`;
    fill(element("list"), recommendations.map((each) => row(each, reason(each))), element("list-heading"));
  },
);

const showRun = latest(
  () => ask("health"),
  ({ model, items }) => (element("run").textContent = `${model}, ${items.toLocaleString("en")} items`),
);

function start() {
  showRun();
  showFound();
  showList();
}

element("search").oninput = showFound;
element("entrance").onsubmit = (event) => {
  event.preventDefault();
  start();
};
start();
