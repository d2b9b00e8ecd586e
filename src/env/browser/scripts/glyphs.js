// Tests the machine's fonts.

/** @returns {boolean} whether different syllables look different, as missing ones do not */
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
