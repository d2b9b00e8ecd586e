//! This module reads the gold boxes of items. Four bare numbers can be two corners, or a corner and a size. The wrong
//! reading would give a score that looks plausible, so the form is never guessed.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::build::ParsedItems;
use super::row::ItemRow;
use crate::datasets::records::scalar_text;
use crate::domain::observation::Rect;
use crate::domain::settings::BoxFormat;
use crate::domain::task::Task;
use crate::domain::task::item::Gold;
use crate::text::printable;

const BOX_FIELDS: [&str; 7] = ["gold_bbox", "gold_bboxes", "gold_box", "target_bbox", "bbox", "bboxes", "box"];
/// A box field's name may have one of these suffixes, which may state the form of the box.
const SUFFIXES: [(&str, Option<BoxFormat>); 4] =
    [("_xyxy", Some(BoxFormat::Xyxy)), ("_xywh", Some(BoxFormat::Xywh)), ("", None), (NORMALISED_SUFFIX, None)];
/// This suffix says that the numbers are fractions of the picture's size.
const NORMALISED_SUFFIX: &str = "_norm";
/// A box that is written as an object states its form by its keys.
const OBJECT_KEYS: [([&str; 4], BoxFormat); 7] = [
    (["x", "y", "width", "height"], BoxFormat::Xywh),
    (["x", "y", "w", "h"], BoxFormat::Xywh),
    (["left", "top", "width", "height"], BoxFormat::Xywh),
    (["left", "top", "right", "bottom"], BoxFormat::Xyxy),
    (["x0", "y0", "x1", "y1"], BoxFormat::Xyxy),
    (["x1", "y1", "x2", "y2"], BoxFormat::Xyxy),
    (["xmin", "ymin", "xmax", "ymax"], BoxFormat::Xyxy),
];
/// Rounding may put a box this many pixels beyond its picture.
const TOLERANCE_PIXELS: f64 = 2.0;
/// Rounding may put a fraction a little above 1.
const MAX_FRACTION: f64 = 1.01;

/// A box as the file has it.
pub struct RawBox {
    numbers: [f64; 4],
    /// The form that the box's keys or its field's name state, if they do.
    form: Option<BoxFormat>,
    /// Whether the field's name says that the numbers are fractions.
    is_normalised: bool,
    picture_size: [f64; 2],
    location: String,
}

/// An item whose gold boxes are not yet converted to pixels.
pub struct ItemWithBoxes {
    pub task: Task,
    pub boxes: Vec<RawBox>,
}

/// Returns every name that a box field may have, with the form that the name states. The preferred names come first.
fn box_fields() -> impl Iterator<Item = (String, Option<BoxFormat>)> {
    SUFFIXES.into_iter().flat_map(|(suffix, form)| BOX_FIELDS.map(|name| (format!("{name}{suffix}"), form)))
}

pub fn has_box_field(row: &ItemRow) -> bool {
    box_fields().any(|(name, _)| row.has(&[&name]))
}

/// Returns the boxes in a row, or in an object inside the row at `location`. It calls `picture_size` only if there is a
/// box.
pub fn read(row: &ItemRow, location: &str, picture_size: impl Fn() -> Result<[f64; 2]>) -> Result<Vec<RawBox>> {
    let field = box_fields().find_map(|(name, form)| Some((row.json(&[&name])?, name, form)));
    let Some((value, name, form_in_name)) = field else { return Ok(Vec::new()) };
    let is_normalised = name.ends_with(NORMALISED_SUFFIX);
    let values = match &value {
        Value::Array(list) if list.iter().all(|element| element.is_array() || element.is_object()) => list.as_slice(),
        single => std::slice::from_ref(single),
    };
    let mut boxes = Vec::new();
    for value in values {
        let (numbers, form_in_keys) = parse_numbers(value)
            .with_context(|| format!("{name} is {}, and should be four numbers", printable(&value.to_string(), 80)))?;
        ensure!(
            !is_normalised || numbers.iter().all(|number| *number <= MAX_FRACTION),
            "{name} goes above 1, so its scale is unknown; give each box in pixels, as gold_bbox"
        );
        let form = form_in_keys.or(form_in_name);
        boxes.push(RawBox {
            numbers,
            form,
            is_normalised,
            picture_size: picture_size()?,
            location: location.to_owned(),
        });
    }
    // A file writes zeros or minus ones where there is no box.
    boxes.retain(|raw| raw.numbers.iter().any(|number| *number > 0.0));
    Ok(boxes)
}

/// Returns the four numbers of a list, a text or an object, and the form that an object's keys state.
fn parse_numbers(value: &Value) -> Option<([f64; 4], Option<BoxFormat>)> {
    let mut form = None;
    let numbers: Vec<f64> = match value {
        Value::Array(list) => list.iter().map(|number| scalar_text(number)?.parse().ok()).collect::<Option<_>>()?,
        Value::String(cell) => {
            let words = cell.split(|c: char| c.is_whitespace() || ",()[]".contains(c)).filter(|word| !word.is_empty());
            words.map(|word| word.parse().ok()).collect::<Option<_>>()?
        }
        _ => {
            let (keys, stated) = OBJECT_KEYS.iter().find(|(keys, _)| keys.iter().all(|key| value[key].is_number()))?;
            form = Some(*stated);
            keys.iter().map(|key| value[key].as_f64()).collect::<Option<_>>()?
        }
    };
    let numbers: [f64; 4] = numbers.try_into().ok()?;
    numbers.iter().all(|number| number.is_finite()).then_some((numbers, form))
}

/// Converts the boxes of all of a file's items to pixels, and adds them to each item's gold answer.
pub fn resolve(items: Vec<ItemWithBoxes>, given_form: Option<BoxFormat>) -> Result<ParsedItems> {
    let all_boxes: Vec<&RawBox> = items.iter().flat_map(|item| &item.boxes).collect();
    let convention = BoxConvention::choose(&all_boxes, given_form)?;
    let mut tasks = Vec::new();
    for ItemWithBoxes { mut task, boxes: raw_boxes } in items {
        if let Some(key) = &mut task.rubric.key
            && let Gold::Point { boxes } | Gold::Step { boxes, .. } = &mut key.gold
        {
            boxes.extend(raw_boxes.iter().map(|raw| convention.to_pixels(raw)));
        }
        tasks.push(task);
    }
    Ok(ParsedItems { tasks, box_form: convention.form, left_out: 0 })
}

/// Says how all the boxes of one file are read.
struct BoxConvention {
    /// The form of the boxes that state none. It is `None` if every box states its own.
    form: Option<BoxFormat>,
    are_fractions: bool,
}

impl BoxConvention {
    fn choose(boxes: &[&RawBox], given_form: Option<BoxFormat>) -> Result<Self> {
        let are_fractions = boxes.iter().flat_map(|raw| raw.numbers).all(|number| number <= MAX_FRACTION);
        let bare_boxes: Vec<&RawBox> = boxes.iter().copied().filter(|raw| raw.form.is_none()).collect();
        let form = match given_form {
            _ if bare_boxes.is_empty() => None,
            Some(form) => Some(form),
            None => Some(infer_form(&bare_boxes, are_fractions)?),
        };
        let convention = Self { form, are_fractions };
        convention.validate(boxes)?;
        if given_form.is_none()
            && let Some(form) = form
        {
            tracing::info!("the boxes are read as {form}, since only that form fits them all");
        }
        Ok(convention)
    }

    /// Refuses a box that ends before it begins, and warns about boxes that reach beyond their pictures.
    fn validate(&self, boxes: &[&RawBox]) -> Result<()> {
        if let Some(raw) = boxes.iter().find(|raw| is_reversed(self.to_pixels(raw))) {
            let RawBox { numbers, location, .. } = raw;
            let form = raw.form.or(self.form).map(|form| form.to_string()).unwrap_or_default();
            bail!("{location}: read as {form}, the box {numbers:?} ends before it begins; correct it, or check --bbox");
        }
        let misfits = self.count_misfits(boxes);
        if misfits > 0 {
            let total = boxes.len();
            tracing::warn!("{misfits} of {total} boxes reach beyond their pictures; if that is many, check --bbox");
        }
        Ok(())
    }

    fn count_misfits(&self, boxes: &[&RawBox]) -> usize {
        boxes.iter().filter(|raw| !self.fits_picture(raw)).count()
    }

    fn fits_picture(&self, raw: &RawBox) -> bool {
        let rect = self.to_pixels(raw);
        let [width, height] = raw.picture_size;
        !is_reversed(rect)
            && rect.x + rect.width <= width + TOLERANCE_PIXELS
            && rect.y + rect.height <= height + TOLERANCE_PIXELS
    }

    fn to_pixels(&self, raw: &RawBox) -> Rect {
        let [x, y, mut width, mut height] = raw.numbers;
        if raw.form.or(self.form) == Some(BoxFormat::Xyxy) {
            // In this form, the last two numbers are the opposite corner.
            width -= x;
            height -= y;
        }
        let [scale_x, scale_y] = if self.are_fractions || raw.is_normalised { raw.picture_size } else { [1.0; 2] };
        Rect { x: x * scale_x, y: y * scale_y, width: width * scale_x, height: height * scale_y }
    }
}

/// Returns a form only if every box fits its picture in that form, and some box does not fit in the other.
fn infer_form(bare_boxes: &[&RawBox], are_fractions: bool) -> Result<BoxFormat> {
    let misfits_as = |form| BoxConvention { form: Some(form), are_fractions }.count_misfits(bare_boxes);
    match (misfits_as(BoxFormat::Xyxy), misfits_as(BoxFormat::Xywh)) {
        (0, 1..) => Ok(BoxFormat::Xyxy),
        (1.., 0) => Ok(BoxFormat::Xywh),
        (as_corners, as_sizes) => bail!(
            "its boxes could be two corners, or a corner and a size: of {} boxes, {as_corners} are impossible as the \
             first and {as_sizes} as the second. Look at one ({:?}, in {}), and give --bbox xyxy or --bbox xywh",
            bare_boxes.len(),
            bare_boxes[0].numbers,
            bare_boxes[0].location
        ),
    }
}

fn is_reversed(rect: Rect) -> bool {
    rect.width < 0.0 || rect.height < 0.0
}
