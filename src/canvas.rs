//! A picture that shapes and plain letters can be drawn on.

use std::convert::Infallible;

use anyhow::{Context, Result};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use image::codecs::jpeg::JpegEncoder;
use image::{Rgb, RgbImage};

use crate::observation::Image;

pub struct Canvas(pub RgbImage);

impl Canvas {
    pub fn of(picture: &[u8]) -> Result<Self> {
        Ok(Self(image::load_from_memory(picture).context("cannot decode a screenshot")?.into_rgb8()))
    }

    pub fn into_jpeg(self, name: String) -> Result<Image> {
        let mut jpeg = Vec::new();
        JpegEncoder::new_with_quality(&mut jpeg, 90).encode_image(&self.0)?;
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
            if let Some(pixel) = point.try_into().ok().and_then(|(x, y)| self.0.get_pixel_mut_checked(x, y)) {
                *pixel = Rgb([colour.r(), colour.g(), colour.b()]);
            }
        }
        Ok(())
    }
}
