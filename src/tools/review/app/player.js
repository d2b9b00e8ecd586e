// An episode's screens: the current one with its action and any gold box drawn on it, a filmstrip, an outline of the actions, and playing.

import { fill, h, svg } from "./dom.js";
import { showDialog } from "./overlays.js";
import { deedLine, noticeLine, stepDetails } from "./step.js";
import { t } from "./words.js";

/** @import {Deed, Keys, Opened, Point, Step} from "./shapes.js" */

const PLAY_MS = 1200;
const HEADINGS = /** @type {Record<string, number[]>} */ ({ up: [0, -1], down: [0, 1], left: [-1, 0], right: [1, 0] });

/**
 * @param {Opened} opened
 * @returns {Step[]} the steps, and the last screen as one more unless the agent ended on it
 */
function framesOf({ episode: { steps, last } }) {
  const hasEnded = steps.at(-1)?.deeds.some(({ action }) => ["answer", "give_up"].includes(action.action));
  const screen = last ?? { url: "", title: "", size: null, tabs: 0, trouble: null, notices: [] };
  const final = { screen, thought: null, unreadable: null, deeds: [], searches_left: null, timings: {}, usage: null };
  return steps.length && (hasEnded || !last) ? steps : [...steps, final];
}

/**
 * A ring and a dot where the pointer went, an arrow for a drag or a scroll, and what was typed.
 * @param {Deed} deed
 * @param {[number, number]} size
 */
function marks({ action, point }, [width, height]) {
  const from = point ?? { x: width / 2, y: height / 2 };
  const [across, down] = HEADINGS[action.direction ?? ""] ?? [];
  const to = action.to ?? (action.direction && { x: from.x + 130 * across, y: from.y + 130 * down });
  const angle = to ? Math.atan2(from.y - to.y, from.x - to.x) : 0;
  /** @type {(tip: Point, turn: number) => string} */
  const barb = (tip, turn) => `M${tip.x} ${tip.y}l${24 * Math.cos(angle + turn)} ${24 * Math.sin(angle + turn)}`;
  const ring = point ? `M${point.x - 30} ${point.y}a30 30 0 1 0 60 0a30 30 0 1 0 -60 0m30 0h0` : "";
  const d = ring + (to ? `M${from.x} ${from.y}L${to.x} ${to.y}${barb(to, 0.5)}${barb(to, -0.5)}` : "");
  const text = action.action === "type" ? action.text : (action.option ?? action.keys);
  const isRight = from.x > width * 0.6;
  const place = { x: from.x + (isRight ? 20 : -20), y: from.y + (from.y > height - 80 ? -42 : 60), "text-anchor": isRight ? "end" : "start" };
  return [svg("path", { class: "halo", d }), svg("path", { d }), text && svg("text", place, text.length > 30 ? `${text.slice(0, 30)}…` : text)];
}

/**
 * @param {Opened} opened
 * @param {(step: number) => void} choose asks for a step to be shown. Whoever owns the player then calls `show`
 */
export function player(opened, choose) {
  const [frames, base] = [framesOf(opened), `/api/episodes/${opened.row.id}/steps`];
  let [current, timer] = [0, 0];
  /** @param {number} index */
  const source = (index) => `${base}/${index}/screenshot?attempt=${opened.episode.attempt}`;
  /** @param {number} index */
  const picture = (index) => {
    const { screen: { size }, deeds } = frames[index];
    const boxes = opened.episode.item?.boxes.map((box) => svg("rect", box));
    const drawn = deeds.flatMap((deed) => (size ? marks(deed, size) : []));
    return size && svg("svg", { viewBox: `0 0 ${size.join(" ")}`, role: "img", "aria-label": t("step", index) }, svg("image", { href: source(index), width: size[0], height: size[1] }), boxes, drawn);
  };
  /** @param {number} index of a frame with no action */
  const idle = (index) => t(frames[index].unreadable ? "unreadable" : index >= opened.episode.steps.length ? "last_screen" : "no_action");
  const hasPictures = frames.some(({ screen }) => screen.size);
  const zoom = () => frames[current].screen.size && showDialog("zoom", "KeyV", picture(current));
  const [caption, stage, details] = [h("div", "caption"), h("div", { class: "stage", onclick: zoom, hidden: !hasPictures }), h("div", "details")];
  /** @param {number} index */
  const told = (index) => (frames[index].deeds.length ? frames[index].deeds.map(deedLine) : idle(index));
  const leadsTo = frames.map(({ screen, deeds, unreadable }, index) => {
    const isTroubled = unreadable || screen.trouble || deeds.some(({ error }) => error);
    return { class: isTroubled ? "troubled" : "", onclick: () => (stop(), choose(index)) };
  });
  const lines = frames.map((_, index) => h("li", leadsTo[index], h("span", "counter", index), h("div", {}, told(index))));
  const cells = frames.map(({ screen, deeds }, index) => {
    const name = deeds[0] ? t(`action.${deeds[0].action.action}`) : idle(index);
    const thumbnail = screen.size && h("img", { src: source(index), loading: "lazy", fetchpriority: "low", decoding: "async", alt: "" });
    return h("button", { ...leadsTo[index], tabindex: -1 }, thumbnail, h("span", {}, h("b", {}, index), " ", name));
  });
  const button = h("button", { class: "play", onclick: toggle, "aria-label": t("key.play"), title: `${t("key.play")} (Space)` }, "▶");

  function stop() {
    clearInterval(timer);
    [timer, button.textContent] = [0, "▶"];
  }

  function toggle() {
    if (timer) return stop();
    if (current === frames.length - 1) choose(0);
    timer = setInterval(() => (current + 1 < frames.length ? choose(current + 1) : stop()), PLAY_MS);
    button.textContent = "❚❚";
  }

  /** @param {number} index */
  function show(index) {
    current = Math.max(0, Math.min(frames.length - 1, index));
    const frame = frames[current];
    const dialogs = frame.deeds.flatMap(({ notices }) => notices).filter(({ kind }) => kind === "dialog");
    fill(caption, h("div", {}, h("b", "counter", `${current} / ${frames.length - 1}`), told(current), dialogs.map(noticeLine)), h("small", { title: frame.screen.url }, frame.screen.url));
    fill(stage, picture(current) ?? h("p", "faint", t("no_screenshot")));
    fill(details, stepDetails(frame, `episodes/${opened.row.id}/steps/${current}`, opened.episode, current));
    for (const all of [cells, lines]) all.forEach((each, at) => (each.ariaCurrent = String(at === current)));
    outline.scrollTop = lines[current].offsetTop - (outline.clientHeight - lines[current].offsetHeight) / 2;
    strip.scrollLeft = cells[current].offsetLeft - (strip.clientWidth - cells[current].offsetWidth) / 2;
    if (frames[current + 1]?.screen.size) new Image().src = source(current + 1);
    return current;
  }

  const [strip, outline] = [h("div", "strip", cells), h("ol", "outline", lines)];
  /** @param {() => number} to */
  const jump = (to) => () => (stop(), choose(to()));
  const [back, forth] = [jump(() => current - 1), jump(() => current + 1)];
  return {
    element: h("section", hasPictures ? "player" : "player textual", caption, stage, h("div", "film", button, strip)),
    outline,
    details,
    length: frames.length,
    show,
    stop,
    /** @param {number | null} step that the label calls the first wrong one */
    flag: (step) => [cells, lines].forEach((all) => all.forEach((each, at) => each.classList.toggle("flagged", at === step))),
    /** @type {Keys} */
    keys: { ArrowLeft: back, ArrowRight: forth, KeyJ: back, KeyK: forth, Home: jump(() => 0), End: jump(() => frames.length - 1), Space: toggle, KeyV: zoom },
  };
}
