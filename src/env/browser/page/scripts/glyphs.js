// Tests whether the machine has a font for Hangul.

/** @returns {boolean} whether different syllables look different; without a font, all are drawn as the same box */
export function drawsHangul() {
  const pictures = [..."가힣뷁"].map((syllable) => {
    const context = new OffscreenCanvas(48, 48).getContext("2d");
    if (!context) return "";
    context.font = "32px sans-serif";
    context.fillText(syllable, 4, 36);
    return context.getImageData(0, 0, 48, 48).data.join();
  });
  return new Set(pictures).size === pictures.length;
}
