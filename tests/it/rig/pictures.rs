//! Makes small PNG files, and finds a colour in a picture.

use std::io::Cursor;

use image::{DynamicImage, ImageFormat, Rgb, RgbImage, Rgba, RgbaImage};

/// Returns a small picture in one shade of grey.
pub fn png(shade: u8) -> Vec<u8> {
    encode(RgbaImage::from_pixel(32, 16, Rgba([shade, shade, shade, 255])).into())
}

/// Returns a white picture with a magenta box, which is given by its corners.
pub fn screen(width: u32, height: u32, [left, top, right, bottom]: [u32; 4]) -> Vec<u8> {
    let colour = |x, y| {
        let is_in_box = (left..right).contains(&x) && (top..bottom).contains(&y);
        if is_in_box { Rgb([255, 0, 255]) } else { Rgb([255, 255, 255]) }
    };
    encode(RgbImage::from_fn(width, height, colour).into())
}

/// Returns the mean position of the pixels that match, if there are more than 20. A pixel is red, green and blue.
pub fn centre_of(picture: &RgbImage, matches: impl Fn(&[u8]) -> bool) -> Option<(f64, f64)> {
    let width = picture.width() as usize;
    let mut count = 0;
    let mut sum_of_x = 0;
    let mut sum_of_y = 0;
    // In a debug build, this loop is several times faster than an iterator over the pixels.
    let mut rest = picture.as_raw().as_slice();
    let mut index = 0;
    while let [red, green, blue, after @ ..] = rest {
        if matches(&[*red, *green, *blue]) {
            count += 1;
            sum_of_x += index % width;
            sum_of_y += index / width;
        }
        rest = after;
        index += 1;
    }
    (count > 20).then(|| (sum_of_x as f64 / f64::from(count), sum_of_y as f64 / f64::from(count)))
}

fn encode(picture: DynamicImage) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    picture.write_to(&mut bytes, ImageFormat::Png).unwrap();
    bytes.into_inner()
}
