//! A picture on which shapes and ASCII text can be drawn. It does not know what the drawing means.

use std::convert::Infallible;

use anyhow::{Context, Result};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, Rgb, RgbImage, RgbaImage, imageops};

use super::image::{Image, size_within_limits};

pub struct Canvas(pub RgbImage);

impl Canvas {
    /// Decodes a picture. Transparent pixels become white, as on a page, because their own colour is often black and
    /// would hide black text.
    pub fn decode(picture: &[u8]) -> Result<Self> {
        size_within_limits(picture).context("cannot decode a picture")?;
        let picture = image::load_from_memory(picture).context("cannot decode a picture")?;
        if !picture.has_alpha() {
            return Ok(Self(picture.into_rgb8()));
        }
        let mut page = RgbaImage::from_pixel(picture.width(), picture.height(), [255; 4].into());
        imageops::overlay(&mut page, &picture.into_rgba8(), 0, 0);
        Ok(Self(DynamicImage::from(page).into_rgb8()))
    }

    pub fn into_jpeg(self, name: String) -> Result<Image> {
        self.encode(name, 90)
    }

    /// Encodes at the highest quality, for a picture that is compared pixel by pixel.
    pub fn into_exact_jpeg(self, name: String) -> Result<Image> {
        self.encode(name, 100)
    }

    fn encode(self, name: String, quality: u8) -> Result<Image> {
        let mut jpeg = Vec::new();
        JpegEncoder::new_with_quality(&mut jpeg, quality).encode_image(&self.0)?;
        Ok(Image::new(name, self.0.dimensions(), jpeg))
    }
}

impl OriginDimensions for Canvas {
    fn size(&self) -> Size {
        self.0.dimensions().into()
    }
}

impl DrawTarget for Canvas {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(&mut self, pixels: I) -> Result<(), Infallible> {
        for Pixel(point, colour) in pixels {
            if let Ok((x, y)) = point.try_into()
                && let Some(pixel) = self.0.get_pixel_mut_checked(x, y)
            {
                *pixel = Rgb([colour.r(), colour.g(), colour.b()]);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn black_on_a_transparent_background_stays_visible() {
        let picture = image::RgbaImage::from_fn(2, 1, |x, _| [0, 0, 0, 255 * x as u8].into());
        let mut png = Vec::new();
        picture.write_to(&mut std::io::Cursor::new(&mut png), image::ImageFormat::Png).unwrap();
        assert_eq!(super::Canvas::decode(&png).unwrap().0.into_raw(), [255, 255, 255, 0, 0, 0]);
    }
}
