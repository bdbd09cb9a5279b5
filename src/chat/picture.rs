//! Draws a chart as a PNG that can be read on a phone.

use std::sync::Once;

use jiff::Timestamp;
use plotters::{
    coord::Shift,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use crate::session::Chart;

const SIZE: (u32, u32) = (1200, 480);
const FONT: &str = "sans-serif";
const INK: RGBColor = RGBColor(70, 76, 86);
const GRID: RGBColor = RGBColor(228, 231, 236);
const ALARM: RGBColor = RGBColor(214, 48, 49);
const LINES: [RGBColor; 4] =
    [RGBColor(37, 99, 235), RGBColor(13, 148, 136), RGBColor(147, 51, 234), RGBColor(100, 116, 139)];

pub fn png(chart: &Chart) -> anyhow::Result<Vec<u8>> {
    static FONT_IS_KNOWN: Once = Once::new();
    FONT_IS_KNOWN.call_once(|| _ = plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular()));
    let (mut pixels, mut file) = (vec![0; (SIZE.0 * SIZE.1 * 3) as usize], Vec::new());
    draw(chart, &BitMapBackend::with_buffer(&mut pixels, SIZE).into_drawing_area())?;
    let mut encoder = png::Encoder::new(&mut file, SIZE.0, SIZE.1);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(file)
}

fn draw(chart: &Chart, area: &DrawingArea<BitMapBackend, Shift>) -> anyhow::Result<()> {
    let time_of = |index: usize| chart.from.as_second() + index as i64 * i64::from(chart.step);
    let (from, to) = (time_of(0), time_of(chart.series.iter().map(Vec::len).max().unwrap_or(0).max(2) - 1));
    let (low, high) = value_range(chart);
    area.fill(&WHITE)?;
    let mut plot = ChartBuilder::on(area)
        .margin(24)
        .margin_top(56)
        .margin_right(48)
        .x_label_area_size(44)
        .y_label_area_size(120)
        .build_cartesian_2d(from..to, low..high)?;
    let text = |color: RGBColor| (FONT, 30).into_font().color(&color);
    let mut mesh = plot.configure_mesh();
    // The times are written below, at round values. Asked for no labels at all, plotters overflows.
    mesh.disable_x_mesh().x_label_formatter(&|_| String::new()).set_tick_mark_size(LabelAreaPosition::Bottom, 0);
    mesh.y_labels(5).light_line_style(TRANSPARENT).bold_line_style(GRID.stroke_width(2));
    mesh.axis_style(GRID).label_style(text(INK)).y_label_formatter(&|value| short(*value)).draw()?;

    let (clock, tick) = clock_for(to - from);
    let written =
        |second: i64| Timestamp::from_second(second).map(|time| time.strftime(clock).to_string()).unwrap_or_default();
    let centred = text(INK).pos(Pos::new(HPos::Center, VPos::Top));
    for second in (from.div_euclid(tick) + 1..=to.div_euclid(tick)).map(|ticks| ticks * tick) {
        let (x, y) = plot.backend_coord(&(second, low));
        area.draw_text(&written(second), &centred, (x, y + 14))?;
    }

    let fired = chart.fired_at.as_second().clamp(from, to);
    plot.draw_series([Rectangle::new([(fired, low), (to, high)], ALARM.mix(0.07).filled())])?;
    plot.draw_series(LineSeries::new([(fired, low), (fired, high)], ALARM.stroke_width(3)))?;
    let since = chart
        .fired_at
        .strftime(if chart.fired_at.as_second() < from { "firing since %F %H:%M UTC" } else { "fired %H:%M UTC" })
        .to_string();
    let width = area.estimate_text_size(&since, &text(ALARM))?.0.cast_signed();
    area.draw_text(
        &since,
        &text(ALARM),
        ((plot.backend_coord(&(fired, high)).0 - width / 2).min(SIZE.0.cast_signed() - width - 16).max(140), 16),
    )?;
    if let Some(threshold) = chart.threshold.filter(|threshold| (low..=high).contains(threshold)) {
        plot.draw_series(DashedLineSeries::new(
            [(from, threshold), (to, threshold)],
            14,
            10,
            ALARM.mix(0.6).stroke_width(2),
        ))?;
    }
    for (values, color) in chart.series.iter().zip(LINES) {
        let points: Vec<_> = values
            .iter()
            .enumerate()
            .map(|(index, value)| value.map(|value| (time_of(index), value.clamp(low, high))))
            .collect();
        // Missing data is a gap, never a line.
        for run in points.split(Option::is_none) {
            plot.draw_series(
                run.windows(2).filter_map(|pair| Some(PathElement::new([pair[0]?, pair[1]?], color.stroke_width(4)))),
            )?;
            plot.draw_series(
                run.iter()
                    .flatten()
                    .map(|point| Circle::new(*point, if run.len() == 1 { 4 } else { 2 }, color.filled())),
            )?;
        }
    }
    Ok(area.present()?)
}

/// With the threshold, unless that would flatten the line.
fn value_range(chart: &Chart) -> (f64, f64) {
    const LARGEST: f64 = 1e100;
    let values = || chart.series.iter().flatten().flatten().map(|value| value.clamp(-LARGEST, LARGEST));
    let (low, high) = (values().fold(LARGEST, f64::min), values().fold(-LARGEST, f64::max));
    let (low, high) = if low > high { (0.0, 1.0) } else { (low, high) };
    let reach = 10.0 * (high - low).max(high.abs()).max(1.0);
    let near = chart.threshold.filter(|threshold| (low - reach..=high + reach).contains(threshold));
    let (low, high) = (low.min(near.unwrap_or(low)), high.max(near.unwrap_or(high)));
    let margin =
        if high - low > (high.abs() * 1e-6).max(1e-12) { (high - low) * 0.08 } else { (high.abs() * 0.1).max(0.5) };
    (low - margin, high + margin)
}

/// The form of the times, and the seconds between two.
fn clock_for(span: i64) -> (&'static str, i64) {
    let tick = [5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800]
        .into_iter()
        .find(|tick| span / tick <= 6)
        .unwrap_or(21_600);
    (if tick < 60 { "%H:%M:%S" } else { "%H:%M" }, tick)
}

fn short(value: f64) -> String {
    let unit = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter().find(|(unit, _)| value.abs() >= *unit);
    match (value.abs(), unit.unwrap_or((1.0, ""))) {
        (..1e-15, _) => "0".into(),
        (..1e-3 | 1e15.., _) => format!("{value:.1e}"),
        (_, (unit, name)) => format!("{}{name}", format!("{:.3e}", value / unit).parse::<f64>().unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_values_can_be_drawn() {
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        for values in [
            vec![],
            vec![Some(1.0)],
            vec![Some(0.0); 9],
            vec![Some(f64::MAX), None, Some(f64::MIN)],
            vec![Some(1e18), Some(1e18 + 128.0)],
            vec![Some(1e-300), Some(0.0)],
        ] {
            for fired_at in [Timestamp::UNIX_EPOCH, now] {
                let chart = Chart {
                    query: String::new(),
                    threshold: Some(0.5),
                    fired_at,
                    from: now,
                    step: 15,
                    series: vec![values.clone()],
                };
                assert!(png(&chart).unwrap().starts_with(b"\x89PNG"));
            }
        }
    }
}
