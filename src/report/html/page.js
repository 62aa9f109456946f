
const report = JSON.parse(document.getElementById('report').textContent);
const excerpts = new Map(
  report.excerpts.map(({ file, lines }) => [file, new Map(lines.map(({ line, text }) => [line, text]))]));

const OPEN_AT_FIRST = 10;

// Messages put names between backticks.
const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? html('code', {}, part) : part));

function placeText({ file, line, function: name, object }) {
  const where = file ? file + (line ? `:${line}` : '') : object;
  return [where, name].filter(Boolean).join(' in ');
}

function source({ file, line }, context) {
  const lines = excerpts.get(file);
  if (!lines?.has(line)) return null;
  const shown = Array.from({ length: 2 * context + 1 }, (_, i) => line - context + i).filter((n) => lines.has(n));
  return html('pre', { class: 'source' }, shown.map((n) =>
    html('div', { class: n === line && context > 0 ? 'marked' : '' }, html('span', {}, String(n)), lines.get(n))));
}

function folded(title, items) {
  return items.length > 0 && html('details', {}, html('summary', { class: 'faint' }, `${title} (${items.length})`),
    html('ol', {}, items));
}

// An item for each label. A place in the finding's own file is named well enough by its source line.
function relatedPlaces({ related, location: own }) {
  return [...new Set(related.map((place) => place.label))].map((text) => html('li', {}, prose(text),
    related.filter((place) => place.label === text).map((place) => place.location).sort((a, b) => a.line - b.line).map((place) => {
      const line = source(place, 0);
      return [!(line && place.file === own.file) && html('span', { class: 'faint' }, ` ${placeText(place)}`), line];
    })));
}

function findingBody(finding) {
  const { suppression, ranks } = finding;
  const notes = [
    ...finding.notes,
    finding.count > 1 && `happened ${number(finding.count)} times`,
    ranks.length > 0 && `on ${counted(ranks.length, 'rank')}: ${clipped(ranks.join(', '), 200)}`,
    suppression && `suppressed by ${[suppression.by, suppression.reason].filter(Boolean).join(': ')}`,
  ];
  return html('div', { class: 'body' },
    source(finding.location, 3),
    finding.buffer && drawBuffer(finding.buffer),
    finding.crossing && drawCrossing(finding.crossing),
    html('ul', {},
      notes.filter(Boolean).map((note) => html('li', {}, prose(note))),
      relatedPlaces(finding)),
    finding.fix && html('p', { class: 'fix' }, html('b', {}, 'Fix: '), prose(finding.fix)),
    folded('Stack', finding.stack.map((frame) =>
      html('li', { class: frame.owner === 'user' ? '' : 'faint' }, html('code', {}, placeText(frame) || '?')))),
    folded('Commands', finding.commands.map((command) => html('li', {}, html('code', {}, command.join(' '))))));
}

// A card's body is built when it is first opened, which keeps thousands of findings quick.
function findingCard(finding) {
  const state = finding.suppression ? 'suppressed' : finding.in_baseline ? 'baseline' : finding.severity;
  const element = html('details', { class: `card finding ${state}`, id: finding.fingerprint },
    html('summary', {},
      html('span', { class: 'badge' }, `${state}[${finding.rule}]`),
      html('span', { class: 'message' }, prose(finding.message)),
      html('span', { class: 'place' }, placeText(finding.location))));
  const build = () => element.children.length === 1 && element.append(findingBody(finding));
  element.addEventListener('toggle', build);
  const open = () => {
    build();
    element.open = true;
  };
  const show = () => {
    element.hidden = false;
    open();
    element.scrollIntoView();
  };
  const words = [element.textContent, ...finding.notes, ...finding.commands.flat()].join(' ').toLowerCase();
  return { finding, state, element, words, open, show, active: state === finding.severity };
}

function filters(cards) {
  const choice = (id, everything, values) => html('select', { id, 'aria-label': id },
    html('option', { value: '' }, everything), [...new Set(values)].sort().map((value) => html('option', { value }, value)));
  const search = html('input', { id: 'search', type: 'search', placeholder: 'Filter by file, function or text', 'aria-label': 'search' });
  const state = choice('state', 'errors and warnings', cards.map((card) => card.state));
  const rule = choice('rule', 'all rules', cards.map((card) => card.finding.rule));
  const shown = html('span', { id: 'shown', class: 'faint' });
  const apply = () => {
    const wanted = search.value.toLowerCase().split(/\s+/);
    for (const card of cards) {
      card.element.hidden = !((state.value ? card.state === state.value : card.active) &&
        (!rule.value || card.finding.rule === rule.value) && wanted.every((word) => card.words.includes(word)));
    }
    shown.textContent = `${number(cards.filter((card) => !card.element.hidden).length)} of ${number(cards.length)} shown`;
  };
  const bar = html('div', { id: 'filters' }, search, state, rule, shown);
  bar.addEventListener('input', apply);
  apply();
  return bar;
}

function timelineSection(cards) {
  const { entries, omitted } = report.timeline;
  if (entries.length === 0) return null;
  const marks = cards.filter((card) => card.active && card.finding.time_ns).map(({ finding, show }) =>
    ({ time: finding.time_ns, severity: finding.severity, title: `${finding.rule}: ${finding.message}`, show }));
  return html('section', { class: 'card' },
    html('h2', {}, 'Timeline ', omitted > 0 && html('span', { class: 'faint' }, `(${number(omitted)} more operations are not shown)`)),
    drawTimeline(entries, marks));
}

function unusedSection() {
  return report.unused_suppressions.length > 0 && html('section', { class: 'card' },
    html('h2', {}, 'Unused suppressions'), html('ul', {}, report.unused_suppressions.map((entry) => html('li', {}, entry))));
}

function setUpTheme() {
  const classes = document.documentElement.classList;
  classes.toggle('dark', matchMedia('(prefers-color-scheme: dark)').matches);
  const button = document.getElementById('theme');
  button.hidden = false;
  button.addEventListener('click', () => classes.toggle('dark'));
}

const cards = [...report.findings, ...report.suppressed].map(findingCard);
for (const card of cards.filter(({ active }) => active).slice(0, OPEN_AT_FIRST)) card.open();
setUpTheme();
document.getElementById('plain').replaceWith(
  html('div', {}, timelineSection(cards), cards.length > 0 && filters(cards), cards.map((card) => card.element), unusedSection()));
cards.find((card) => `#${card.finding.fingerprint}` === location.hash)?.show();
