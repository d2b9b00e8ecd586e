//! Draws the controls' numbers on a copy of the screenshot. The page itself is never touched.

use anyhow::Result;
use embedded_graphics::mono_font::MonoTextStyleBuilder;
use embedded_graphics::mono_font::ascii::FONT_9X15_BOLD;
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{PrimitiveStyle, Rectangle};
use embedded_graphics::text::{Baseline, Text};

use crate::domain::observation::{Control, Rect};
use crate::files::canvas::Canvas;
use crate::files::image::Image;

/// These are dark enough for white digits, and different enough to tell neighbouring boxes apart.
const COLOURS: [Rgb888; 5] = [
    Rgb888::new(200, 20, 30),
    Rgb888::new(10, 70, 200),
    Rgb888::new(0, 115, 50),
    Rgb888::new(130, 30, 150),
    Rgb888::new(160, 80, 0),
];

/// Returns a copy of the screenshot with a box and a number, counted from 1, on each control.
pub fn draw(screenshot: &Image, controls: &[Control]) -> Result<Image> {
    let mut canvas = Canvas::decode(&screenshot.data)?;
    let marks: Vec<_> = controls.iter().map(|control| outline(control.rect)).zip(COLOURS.into_iter().cycle()).collect();
    for (outline, colour) in &marks {
        let Ok(()) = outline.into_styled(PrimitiveStyle::with_stroke(*colour, 1)).draw(&mut canvas);
    }
    // The numbers are drawn last, so that no box crosses one.
    let mut occupied: Vec<_> = marks.iter().map(|(outline, _)| *outline).collect();
    for (index, (outline, colour)) in marks.iter().enumerate() {
        let number = (index + 1).to_string();
        let size = FONT_9X15_BOLD.character_size.component_mul(Size::new(number.len() as u32, 1));
        let label = label_position(outline, size, &canvas.bounding_box(), &occupied);
        let style =
            MonoTextStyleBuilder::new().font(&FONT_9X15_BOLD).text_color(Rgb888::WHITE).background_color(*colour);
        let Ok(_) = Text::with_baseline(&number, label.top_left, style.build(), Baseline::Top).draw(&mut canvas);
        occupied.push(label);
    }
    canvas.into_jpeg(screenshot.name.replace("screenshots/", "marked/"))
}

fn outline(rect: Rect) -> Rectangle {
    Rectangle::new(Point::new(rect.x as i32, rect.y as i32), Size::new(rect.width as u32, rect.height as u32))
}

/// Chooses where a control's number goes: to the left of its box, above it, below it, or else inside it. A place
/// outside hides none of the control's text, but is used only if it is on the screen and covers no other control.
fn label_position(outline: &Rectangle, size: Size, screen: &Rectangle, occupied: &[Rectangle]) -> Rectangle {
    let width = size.width as i32;
    let height = size.height as i32;
    let at = |x, y| Rectangle::new(outline.top_left + Point::new(x, y), size);
    let is_free = |label: &Rectangle| {
        let contains_control = |other: &Rectangle| other.intersection(outline) == *outline;
        let is_clear = |other: &Rectangle| contains_control(other) || other.intersection(label).is_zero_sized();
        screen.intersection(label) == *label && occupied.iter().all(is_clear)
    };
    // A number between two boxes could belong to either, so the place on the left needs some room to spare.
    let left = at(-width, 0);
    if is_free(&left) && is_free(&at(-width - 8, 0)) {
        return left;
    }
    let above = at(0, -height);
    let below = at(0, outline.size.height as i32);
    [above, below].into_iter().find(is_free).unwrap_or(at(0, 0))
}
