//! Converts between what the page has and what a model sees: it resizes screenshots, and converts points each way.

use std::collections::VecDeque;
use std::sync::LazyLock;

use anyhow::Result;
use image::DynamicImage;
use image::imageops::FilterType;
use parking_lot::Mutex;
use regex::Regex;

use crate::domain::action::Point;
use crate::domain::settings::{CoordinateSpace, Settings, Viewport};
use crate::files::canvas::Canvas;
use crate::files::document::MAX_SIDE;
use crate::files::image::Image;
use crate::text::pattern;

/// A conversation sends a screenshot several times, so this many resized ones are cached.
const MAX_CACHED_IMAGES: usize = 64;

pub struct CoordinateMapper {
    viewport: Viewport,
    /// The size of the picture that the model gets.
    pub picture_size: Viewport,
    /// The most pixels in any other picture that the model gets.
    max_pixels: u32,
    /// The units in which the model gives points.
    pub space: CoordinateSpace,
    /// The resized screenshots, newest first, each with the SHA-256 of its original.
    resized: Mutex<VecDeque<(String, Image)>>,
}

/// How a model's server would resize a picture. The mapper does the same first, so that the final size is known.
#[derive(Clone, Copy)]
pub enum Sizing {
    /// The picture shrinks to the provider's known limits. Most providers have none.
    ProviderLimits,
    /// Each side becomes a multiple of `patch`, with at least `min_pixels` pixels in all.
    PatchMultiple { patch: u32, min_pixels: u32 },
}

impl CoordinateMapper {
    /// The mapper uses `default_space` unless the settings name other units.
    pub fn new(settings: &Settings, sizing: Sizing, default_space: CoordinateSpace) -> Self {
        let agent = &settings.agent;
        let viewport = settings.browser.viewport;
        let fits = |size: Viewport| {
            let is_within_setting = agent.max_pixels.is_none_or(|max| size.width * size.height <= max);
            is_within_setting && provider_keeps_size(&agent.model, size)
        };
        let largest_page = largest_fitting(Viewport { width: MAX_SIDE * 3 / 4, height: MAX_SIDE }, fits);
        let picture = match sizing {
            Sizing::PatchMultiple { patch, min_pixels } => {
                to_patch_multiples(viewport, patch, min_pixels, agent.max_pixels)
            }
            Sizing::ProviderLimits => largest_fitting(viewport, fits),
        };
        Self {
            viewport,
            picture_size: picture,
            max_pixels: largest_page.width * largest_page.height,
            space: agent.coordinates.unwrap_or(default_space),
            resized: Mutex::default(),
        }
    }

    /// Returns the same mapper for other units.
    pub fn in_space(&self, space: CoordinateSpace) -> Self {
        Self { space, resized: Mutex::default(), ..*self }
    }

    /// Returns the screen's size in the model's units.
    pub fn extent(&self) -> Viewport {
        let square = |side| Viewport { width: side, height: side };
        match self.space {
            CoordinateSpace::Pixels => self.picture_size,
            CoordinateSpace::Viewport => self.viewport,
            CoordinateSpace::Thousandths => square(1000),
            CoordinateSpace::Percent => square(100),
            CoordinateSpace::Fraction => square(1),
        }
    }

    /// Whether points are shares of the screen, and not pixels.
    pub fn is_relative(&self) -> bool {
        !matches!(self.space, CoordinateSpace::Pixels | CoordinateSpace::Viewport)
    }

    /// Whether whole numbers are too coarse to aim with.
    pub fn needs_decimals(&self) -> bool {
        matches!(self.space, CoordinateSpace::Percent | CoordinateSpace::Fraction)
    }

    /// Converts a model's point to the page's pixels. A point beyond the screen stays beyond it, but the far edge of a
    /// relative scale becomes the last pixel.
    pub fn to_page(&self, point: Point) -> Point {
        let convert = |value: f64, extent: u32, side: u32| {
            if self.is_relative() && value == f64::from(extent) {
                f64::from(side - 1)
            } else {
                rounded(value * f64::from(side) / f64::from(extent), 3)
            }
        };
        let extent = self.extent();
        let page = self.viewport;
        Point { x: convert(point.x, extent.width, page.width), y: convert(point.y, extent.height, page.height) }
    }

    pub fn is_on_page(&self, Point { x, y }: Point) -> bool {
        (0.0..self.viewport.width.into()).contains(&x) && (0.0..self.viewport.height.into()).contains(&y)
    }

    /// Converts a point on the page to the model's units, rounded as a model would write it.
    pub fn to_model(&self, point: Point) -> Point {
        let digits = match self.space {
            CoordinateSpace::Fraction => 3,
            CoordinateSpace::Percent => 1,
            _ => 0,
        };
        let Point { x, y } = self.to_model_exactly(point);
        Point { x: rounded(x, digits), y: rounded(y, digits) }
    }

    pub fn to_model_exactly(&self, point: Point) -> Point {
        let convert = |value: f64, extent: u32, side: u32| value * f64::from(extent) / f64::from(side);
        let extent = self.extent();
        let page = self.viewport;
        Point { x: convert(point.x, extent.width, page.width), y: convert(point.y, extent.height, page.height) }
    }

    /// Returns the screenshot at the size that the model gets.
    pub fn resize_for_model(&self, screenshot: &Image) -> Result<Image> {
        self.resize(screenshot, self.picture_size)
    }

    /// Returns a picture that is not a screenshot, made smaller if the model would not take it whole.
    pub fn shrink_for_model(&self, picture: &Image) -> Result<Image> {
        let size = Viewport { width: picture.width, height: picture.height };
        self.resize(picture, largest_fitting(size, |size| size.width * size.height <= self.max_pixels))
    }

    fn resize(&self, picture: &Image, Viewport { width, height }: Viewport) -> Result<Image> {
        if (picture.width, picture.height) == (width, height) {
            return Ok(picture.clone());
        }
        let name = format!("resized/{}", picture.name.rsplit('/').next().unwrap_or_default());
        if let Some((_, cached)) = self.resized.lock().iter().find(|(original, _)| *original == picture.sha256) {
            return Ok(Image { name, ..cached.clone() });
        }
        let original = DynamicImage::from(Canvas::decode(&picture.data)?.0);
        let image = Canvas(original.resize_exact(width, height, FilterType::CatmullRom).into_rgb8()).into_jpeg(name)?;
        let mut resized = self.resized.lock();
        resized.truncate(MAX_CACHED_IMAGES - 1);
        resized.push_front((picture.sha256.clone(), image.clone()));
        Ok(image)
    }
}

fn rounded(value: f64, digits: i32) -> f64 {
    (value * 10f64.powi(digits)).round_ties_even() / 10f64.powi(digits)
}

/// Resizes by Qwen's rule. Qwen's code is in Python, which rounds a tie to the even number, so a side of 720 with
/// patches of 32 becomes 704.
fn to_patch_multiples(size: Viewport, patch: u32, min_pixels: u32, max_pixels: Option<u32>) -> Viewport {
    let scaled = |scale: f64, round: fn(f64) -> f64| {
        let side = |side: u32| (round(f64::from(side) * scale / f64::from(patch)) as u32).max(1) * patch;
        Viewport { width: side(size.width), height: side(size.height) }
    };
    let scale_for = |area: u32| (f64::from(area) / f64::from(size.width * size.height)).sqrt();
    let nearest = scaled(1.0, f64::round_ties_even);
    let max_pixels = max_pixels.unwrap_or(16_384 * patch * patch);
    match nearest.width * nearest.height {
        area if area > max_pixels => scaled(scale_for(max_pixels), f64::floor),
        area if area < min_pixels => scaled(scale_for(min_pixels), f64::ceil),
        _ => nearest,
    }
}

/// Returns the largest size with the same aspect ratio that fits.
fn largest_fitting(size: Viewport, fits: impl Fn(Viewport) -> bool) -> Viewport {
    let longest = size.width.max(size.height);
    let with_side = |long: u32| {
        let side = |side: u32| (f64::from(side * long) / f64::from(longest)).round_ties_even().max(1.0) as u32;
        Viewport { width: side(size.width), height: side(size.height) }
    };
    (1..=longest).rev().map(with_side).find(|size| fits(*size)).unwrap_or(size)
}

/// Whether the model's provider leaves a picture of this size as it is. Anthropic and OpenAI shrink a larger picture
/// without saying so, and their models then aim at the small one.
fn provider_keeps_size(model: &str, Viewport { width, height }: Viewport) -> bool {
    static OLDER_CLAUDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"claude-(3|[a-z]+-4([.-][0-6]\b|-20|$))"));
    static TILED_GPT: LazyLock<Regex> = LazyLock::new(|| pattern(r"gpt-4o|gpt-4\.1($|-20)"));
    let longest = width.max(height);
    let fits = |patch: u32, max_side: u32, max_patches: u32| {
        longest <= max_side && width.div_ceil(patch) * height.div_ceil(patch) <= max_patches
    };
    if TILED_GPT.is_match(model) {
        longest <= 2048 && width.min(height) <= 768
    } else if OLDER_CLAUDE.is_match(model) {
        fits(28, 1568, 1568)
    } else if model.contains("claude") {
        fits(28, 2576, 4784)
    } else if model.starts_with("openai/") || model.contains("/gpt-") {
        fits(32, 2048, 2500)
    } else {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mapper(model: &str, viewport: &str, sizing: Sizing, max_pixels: Option<u32>) -> CoordinateMapper {
        let mut settings = Settings::default();
        settings.agent.model = model.to_owned();
        settings.agent.max_pixels = max_pixels;
        settings.browser.viewport = viewport.parse().unwrap();
        CoordinateMapper::new(&settings, sizing, CoordinateSpace::Pixels)
    }

    fn sizes(model: &str, sizing: Sizing) -> [String; 3] {
        ["1280x720", "1440x900", "1920x1080"]
            .map(|viewport| mapper(model, viewport, sizing, None).picture_size.to_string())
    }

    #[test]
    fn pictures_get_the_sizes_that_the_vendors_own_code_gives() {
        let multiple = |patch| Sizing::PatchMultiple { patch, min_pixels: 78_400 };
        assert_eq!(sizes("", multiple(28)), ["1288x728", "1428x896", "1932x1092"]);
        assert_eq!(sizes("", multiple(32)), ["1280x704", "1440x896", "1920x1088"]);
        assert_eq!(mapper("", "1920x1080", multiple(28), Some(1_003_520)).picture_size.to_string(), "1316x728");
        assert_eq!(mapper("", "200x300", multiple(28), None).picture_size.to_string(), "252x364");
        for older in
            ["anthropic/claude-sonnet-4-6", "openrouter/anthropic/claude-opus-4.5", "compat/claude-sonnet-4-20250514"]
        {
            assert_eq!(sizes(older, Sizing::ProviderLimits), ["1280x720", "1389x868", "1456x819"]);
        }
        for other in ["anthropic/claude-opus-4-7", "anthropic/claude-sonnet-5-5", "openai/gpt-5.5", "compat/a"] {
            assert_eq!(sizes(other, Sizing::ProviderLimits), ["1280x720", "1440x900", "1920x1080"]);
        }
    }

    #[test]
    fn the_far_edge_of_a_relative_scale_is_on_the_page_and_beyond_it_is_not() {
        let mapper = mapper("", "1280x720", Sizing::ProviderLimits, None).in_space(CoordinateSpace::Percent);
        let to_page = |x, y| mapper.to_page(Point { x, y });
        assert_eq!(
            [to_page(100.0, 100.0), to_page(101.0, 51.2)],
            [Point { x: 1279.0, y: 719.0 }, Point { x: 1292.8, y: 368.64 }]
        );
        assert_eq!(mapper.to_model(to_page(23.5, 51.2)), Point { x: 23.5, y: 51.2 });
    }
}
