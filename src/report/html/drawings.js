'use strict';

// Everything from the report reaches the page as a text node, never as markup.
function printable(text) {
  return String(text ?? '').replace(/(?!\t)[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) {
    if (child) node.append(child instanceof Node ? child : printable(child));
  }
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

const WIDTH = 920;
const number = (value) => value.toLocaleString('en-US');
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
const clipped = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
const label = (x, y, text, attributes = {}) => svg('text', { x, y, ...attributes }, text);
const drawing = (kind, height, description, ...children) =>
  svg('svg', { class: kind, viewBox: `0 0 ${WIDTH} ${height}`, role: 'img', 'aria-label': description }, children);

// One bar for each range, on one scale, with what lies outside the allocation in red.
function drawBuffer({ name, element_size: elementSize, ranges }) {
  const [left, right, top, row] = [90, 620, 26, 26];
  const allocation = ranges.find((range) => range.kind === 'allocated');
  const low = Math.min(0, ...ranges.map((range) => range.begin));
  const high = Math.max(low + 1, ...ranges.map((range) => range.end));
  const x = (offset) => left + ((offset - low) / (high - low)) * (right - left);
  const bar = (kind, begin, end, y) =>
    end > begin && svg('rect', { class: kind, x: x(begin), y, width: Math.max(x(end) - x(begin), 3), height: 18 });
  const extent = ({ begin, end }) => {
    const whole = elementSize > 1 && (end - begin) % elementSize === 0;
    const elements = whole ? ` = ${counted((end - begin) / elementSize, 'element')}` : '';
    return counted(end - begin, 'byte') + elements + (begin === 0 ? '' : `, from byte ${number(begin)}`);
  };

  const rows = ranges.map((range, index) => {
    const y = top + index * row;
    const overruns = allocation && range.kind !== 'intended' && [
      bar('outside', range.begin, Math.min(range.end, allocation.begin), y),
      bar('outside', Math.max(range.begin, allocation.end), range.end, y),
    ];
    return [
      label(0, y + 14, range.kind),
      svg('rect', { class: 'track', x: left, y, width: right - left, height: 18 }),
      bar(range.kind, range.begin, range.end, y),
      overruns,
      label(right + 12, y + 14, extent(range), { class: overruns && overruns.some(Boolean) ? 'alarm' : 'faint' }),
    ];
  });
  const bottom = top + ranges.length * row;
  const edge = (offset) => svg('line', { class: 'edge', x1: x(offset), x2: x(offset), y1: top - 4, y2: bottom - 4 });
  return drawing('buffer', bottom, `The ranges of ${printable(name)}`,
    label(0, 14, clipped(name || 'the buffer', 100), { class: 'name' }), rows,
    allocation && [edge(allocation.begin), edge(allocation.end)]);
}

// The host and the device, and the pointer that is followed on one side and points into the other.
function drawCrossing({ followed_on_host: onHost, pointer, target }) {
  const width = 370;
  const side = (x, title, holdsPointer) => [
    svg('rect', { class: 'side', x, y: 1, width, height: 98, rx: 8 }),
    label(x + 14, 22, title, { 'font-weight': 600 }),
    svg('rect', { class: 'cell', x: x + 14, y: 34, width: width - 28, height: 32, rx: 4 }),
    svg('text', { class: holdsPointer ? 'name' : '', x: x + width / 2, y: 55, 'text-anchor': 'middle' },
      clipped(holdsPointer ? pointer : target, holdsPointer ? 42 : 48), svg('title', {}, holdsPointer ? pointer : target)),
    label(x + 14, 87, holdsPointer ? 'the pointer is followed here' : 'what it points at is here', { class: 'faint' }),
  ];
  const [hostEdge, deviceEdge] = [width - 13, WIDTH - width + 13];
  const [from, to, head] = onHost ? [hostEdge, deviceEdge, -12] : [deviceEdge, hostEdge, 12];
  return drawing('crossing', 100, 'A pointer between host and device',
    side(1, 'Host', onHost), side(WIDTH - width - 1, 'Device', !onHost),
    svg('line', { class: 'arrow', x1: from, x2: to + head, y1: 50, y2: 50 }),
    svg('path', { class: 'outside', d: `M${to} 50 l${head} -6 v12 z` }),
    label(WIDTH / 2, 38, 'out of reach', { class: 'alarm', 'text-anchor': 'middle' }));
}

function duration(nanoseconds) {
  const [unit, size] = [['s', 1e9], ['ms', 1e6], ['µs', 1e3]].find(([, limit]) => nanoseconds >= limit) ?? ['ns', 1];
  return `${Number((nanoseconds / size).toPrecision(3))} ${unit}`;
}

// Two lanes for each stream of each process, as a copy that waits for a kernel would hide it.
// `marks` are the findings that have a time, each with a way to show it.
function drawTimeline(entries, marks) {
  const severalProcesses = entries.some((entry) => entry.process !== entries[0].process);
  const [left, right, top, row, maxLanes] = [severalProcesses ? 220 : 130, WIDTH - 8, 16, 24, 12];
  const times = [...entries.flatMap((entry) => [entry.start_ns, entry.end_ns]), ...marks.map((mark) => mark.time)];
  const low = times.reduce((a, b) => Math.min(a, b));
  const high = times.reduce((a, b) => Math.max(a, b), low + 1);
  const x = (time) => left + ((time - low) / (high - low)) * (right - left);

  const laneOf = (entry) =>
    `${severalProcesses ? `process ${entry.process}, ` : ''}stream ${entry.stream} ${entry.kind === 'kernel' ? 'kernels' : 'memory'}`;
  const lanes = [...new Set(entries.map(laneOf))].sort(new Intl.Collator('en', { numeric: true }).compare);
  if (lanes.length > maxLanes) lanes.splice(maxLanes - 1, Infinity, 'the other streams');
  const laneTop = (name) => top + (lanes.includes(name) ? lanes.indexOf(name) : maxLanes - 1) * row;
  const bottom = top + lanes.length * row;

  const tracks = lanes.map((name) => [
    label(0, laneTop(name) + 14, name),
    svg('rect', { class: 'track', x: left, y: laneTop(name), width: right - left, height: 18 }),
  ]);
  const bars = entries.map((entry) => {
    const [y, width] = [laneTop(laneOf(entry)), Math.max(x(entry.end_ns) - x(entry.start_ns), 2)];
    const size = entry.bytes ? `, ${counted(entry.bytes, 'byte')}` : '';
    return svg('rect', { class: entry.kind, x: x(entry.start_ns), y, width, height: 18 },
      svg('title', {}, `${entry.kind} ${entry.name}: ${duration(entry.end_ns - entry.start_ns)}${size}`));
  });
  const markers = marks.map((mark) => {
    const marker = svg('path', { class: `marker ${mark.severity}`, d: `M${x(mark.time)} 11 l-5 -10 h10 z V${bottom - 4}` },
      svg('title', {}, mark.title));
    marker.addEventListener('click', mark.show);
    return marker;
  });
  const legend = [['kernel', 'kernel'], ['copy', 'copy'], ['memset', 'memset'], ['outside', 'finding']].map(([kind, name], i) => [
    svg('rect', { class: kind, x: 370 + i * 85, y: bottom + 3, width: 10, height: 10 }),
    label(385 + i * 85, bottom + 13, name, { class: 'faint' }),
  ]);
  return drawing('timeline', bottom + 18, 'Copies, kernels and findings over time', tracks, bars, markers, legend,
    label(left, bottom + 13, `at ${duration(low)}`, { class: 'faint' }),
    label(right, bottom + 13, `${duration(high - low)} later`, { class: 'faint', 'text-anchor': 'end' }));
}
