//! Gold boxes. Four bare numbers can be read in two ways, and a wrong reading would give a plausible, wrong score.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::row::{Row, text_of};
use crate::domain::observation::Rect;
use crate::domain::settings::BoxForm;
use crate::text::printable;

/// Each may end in `_xyxy` or `_xywh`, which then is its form, or in `_norm`.
const NAMES: [&str; 7] = ["gold_bbox", "gold_bboxes", "gold_box", "target_bbox", "bbox", "bboxes", "box"];
const ENDINGS: [(&str, Option<BoxForm>); 4] =
    [("_xyxy", Some(BoxForm::Xyxy)), ("_xywh", Some(BoxForm::Xywh)), ("", None), (NORM, None)];
const NORM: &str = "_norm";
const KEYS: [([&str; 4], BoxForm); 7] = [
    (["x", "y", "width", "height"], BoxForm::Xywh),
    (["x", "y", "w", "h"], BoxForm::Xywh),
    (["left", "top", "width", "height"], BoxForm::Xywh),
    (["left", "top", "right", "bottom"], BoxForm::Xyxy),
    (["x0", "y0", "x1", "y1"], BoxForm::Xyxy),
    (["x1", "y1", "x2", "y2"], BoxForm::Xyxy),
    (["xmin", "ymin", "xmax", "ymax"], BoxForm::Xyxy),
];
/// Pixels by which rounding may put a box beyond its picture.
const SLACK: f64 = 2.0;

/// A box as the file has it.
pub struct Written {
    numbers: [f64; 4],
    /// If its own names say.
    form: Option<BoxForm>,
    /// If its own name says.
    is_fraction: bool,
    picture: [f64; 2],
    place: String,
}

pub fn has(row: &Row) -> bool {
    NAMES.iter().any(|name| ENDINGS.iter().any(|(ending, _)| row.has(&[&format!("{name}{ending}")])))
}

/// Those of `row`, whose place is `place`. `picture` gives the width and height.
pub fn of(row: &Row, place: &str, picture: impl Fn() -> Result<[f64; 2]>) -> Result<Vec<Written>> {
    let fields = ENDINGS.iter().flat_map(|(ending, form)| NAMES.map(|name| (format!("{name}{ending}"), *form)));
    let Some((value, name, named)) =
        fields.into_iter().find_map(|(name, form)| Some((row.structure(&[&name])?, name, form)))
    else {
        return Ok(Vec::new());
    };
    let several = value.as_array().filter(|all| all.iter().all(|each| each.is_array() || each.is_object()));
    let read = |value: &Value| {
        let unreadable = || format!("{name} is {}, and should be four numbers", printable(&value.to_string(), 80));
        let (numbers, form) = numbers(value).with_context(unreadable)?;
        let is_fraction = name.ends_with(NORM);
        ensure!(
            !is_fraction || numbers.iter().all(|number| *number <= 1.01),
            "{name} goes above 1, so its scale is unknown; give each box in pixels, as gold_bbox"
        );
        Ok(Written { numbers, form: form.or(named), is_fraction, picture: picture()?, place: place.to_owned() })
    };
    let mut boxes: Vec<_> =
        several.map_or(std::slice::from_ref(&value), Vec::as_slice).iter().map(read).collect::<Result<_>>()?;
    // Zeros or minus ones stand for no box.
    boxes.retain(|each| each.numbers.iter().any(|number| *number > 0.0));
    Ok(boxes)
}

fn numbers(value: &Value) -> Option<([f64; 4], Option<BoxForm>)> {
    let (numbers, form): (Option<Vec<f64>>, _) = match value {
        Value::Array(numbers) => (numbers.iter().map(|number| text_of(number)?.parse().ok()).collect(), None),
        Value::String(cell) => {
            let words = cell.split(|c: char| c.is_whitespace() || ",()[]".contains(c)).filter(|word| !word.is_empty());
            (words.map(|word| word.parse().ok()).collect(), None)
        }
        _ => {
            let (keys, form) = KEYS.iter().find(|(keys, _)| keys.iter().all(|key| value[key].is_number()))?;
            (keys.iter().map(|key| value[key].as_f64()).collect(), Some(*form))
        }
    };
    Some((numbers.filter(|numbers| numbers.iter().all(|number| number.is_finite()))?.try_into().ok()?, form))
}

/// How all of a file's boxes are read.
pub struct Reader {
    /// Absent if every box names its own.
    pub form: Option<BoxForm>,
    are_fractions: bool,
}

impl Reader {
    /// With no form given, it takes one only if that fits every box, and the other does not.
    pub fn of(boxes: &[&Written], given: Option<BoxForm>) -> Result<Self> {
        let are_fractions = boxes.iter().flat_map(|each| each.numbers).all(|number| number <= 1.01);
        let bare = Vec::from_iter(boxes.iter().filter(|each| each.form.is_none()));
        let misfits =
            |form| bare.iter().filter(|each| !each.fits(Self { form: Some(form), are_fractions }.rect(each))).count();
        let form = match (given, misfits(BoxForm::Xyxy), misfits(BoxForm::Xywh)) {
            _ if bare.is_empty() => None,
            (Some(form), ..) => Some(form),
            (None, 0, 1..) => Some(BoxForm::Xyxy),
            (None, 1.., 0) => Some(BoxForm::Xywh),
            (None, corners, sizes) => bail!(
                "its boxes could be two corners, or a corner and a size: of {} boxes, {corners} are impossible as the \
                 first and {sizes} as the second. Look at one ({:?}, in {}), and give --bbox xyxy or --bbox xywh",
                bare.len(),
                bare[0].numbers,
                bare[0].place
            ),
        };
        let reader = Self { form, are_fractions };
        if let Some(Written { numbers, place, form: own, .. }) =
            boxes.iter().find(|each| is_reversed(reader.rect(each)))
        {
            let form = own.or(form).map(|choice| choice.to_string()).unwrap_or_default();
            bail!("{place}: read as {form}, the box {numbers:?} ends before it begins; correct it, or --bbox");
        }
        let beyond = boxes.iter().filter(|each| !each.fits(reader.rect(each))).count();
        if beyond > 0 {
            tracing::warn!(
                "{beyond} of {} boxes reach beyond their pictures; if that is many, check --bbox",
                boxes.len()
            );
        }
        if let Some(form) = form.filter(|_| given.is_none()) {
            tracing::info!("the boxes are read as {}, since only that form fits them all", form);
        }
        Ok(reader)
    }

    pub fn rect(&self, Written { numbers: [x, y, c, d], form, is_fraction, picture, .. }: &Written) -> Rect {
        let [across, down] = if self.are_fractions || *is_fraction { *picture } else { [1.0; 2] };
        let (width, height) = if form.or(self.form) == Some(BoxForm::Xyxy) { (c - x, d - y) } else { (*c, *d) };
        Rect { x: x * across, y: y * down, width: width * across, height: height * down }
    }
}

impl Written {
    fn fits(&self, rect: Rect) -> bool {
        !is_reversed(rect)
            && rect.x + rect.width <= self.picture[0] + SLACK
            && rect.y + rect.height <= self.picture[1] + SLACK
    }
}

fn is_reversed(rect: Rect) -> bool {
    rect.width < 0.0 || rect.height < 0.0
}
