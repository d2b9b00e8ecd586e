// Recognises the signs by which a page says that a result is still to come.

import { guarded, oneLine, overlap, parentOf, viewport } from "./dom.js";
import { plainText } from "./text.js";

const PROGRESS_MARKUP = "[aria-busy=true], progress:indeterminate, [role=progressbar]:not([aria-valuenow])";
const PROGRESS_CLASS = /spinner|loading|loader|skeleton/i;
const PROGRESS_WORDS =
  /(조회|검색|처리|계산|분석|생성|저장|실행|확인|로딩|준비|불러오는|가져오는) ?중(입니다)?[.…]*$|잠시만|^(loading|please wait)|ing(\.\.\.|…)$/i;
const MAX_PROGRESS_CHARS = 40;

/** @param {Element} element */
function isInSight(element) {
  const isVisible = element.checkVisibility({ visibilityProperty: true, opacityProperty: true });
  return isVisible && !!overlap(element.getBoundingClientRect(), viewport());
}

/**
 * A caret that blinks has an endless animation too, so only one that turns, or that is named for loading, counts.
 * @param {Animation} animation
 */
export function isProgressAnimation({ effect, playState }) {
  if (!(effect instanceof KeyframeEffect) || !effect.target || playState !== "running") return false;
  if (effect.getTiming().iterations !== Infinity) return false;
  const element = guarded(effect.target);
  const turns = effect.getKeyframes().some(({ transform, rotate }) => rotate || /rotate/.test(String(transform)));
  return (turns || PROGRESS_CLASS.test(element.getAttribute("class") ?? "")) && isInSight(element);
}

/** @param {Node} changed a node that has been added or changed */
export function isProgressSign(changed) {
  // eslint-disable-next-line no-restricted-properties -- only text is asked for its parent, which is then guarded
  const element = guarded(changed instanceof Text ? changed.parentElement : changed);
  if (!(element instanceof Element) || !parentOf(element)) return false;
  const text = element.childElementCount < 4 ? oneLine(element.textContent, MAX_PROGRESS_CHARS + 1) : "";
  // A button may hold such words at all times, and show them only while it works.
  const saysSo =
    text.length <= MAX_PROGRESS_CHARS && PROGRESS_WORDS.test(text) && PROGRESS_WORDS.test(plainText(element));
  return (saysSo || element.matches(PROGRESS_MARKUP)) && isInSight(element);
}
