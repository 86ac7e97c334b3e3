//! The arithmetic that BERT needs. `gemm` picks the processor's widest kernels at run time, so the
//! build is portable.
//!
//! Floating-point sums depend on their order, so regrouping one here changes the vectors.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// A view of numbers as a matrix. All its cells lie inside `data`, which [`add_product`] relies on.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    data: &'a [f32],
    rows: usize,
    columns: usize,
    row_stride: usize,
    column_stride: usize,
}

impl<'a> Matrix<'a> {
    /// Rows that follow each other with no gap.
    pub fn packed(data: &'a [f32], rows: usize, columns: usize) -> Self {
        Self::strided(data, rows, columns, columns)
    }

    /// Rows that begin `stride` apart. It panics unless they all lie inside `data`.
    pub fn strided(data: &'a [f32], rows: usize, columns: usize, stride: usize) -> Self {
        assert_fits(data, rows, columns, stride);
        Self {
            data,
            rows,
            columns,
            row_stride: stride,
            column_stride: 1,
        }
    }

    pub fn transposed(self) -> Self {
        Self {
            data: self.data,
            rows: self.columns,
            columns: self.rows,
            row_stride: self.column_stride,
            column_stride: self.row_stride,
        }
    }
}

fn assert_fits(data: &[f32], rows: usize, columns: usize, stride: usize) {
    assert!(rows > 0);
    assert!(columns <= stride);
    assert!((rows - 1) * stride + columns <= data.len());
}

/// `output += scale × left × right`, where `output`'s rows are `stride` apart.
#[expect(unsafe_code, reason = "gemm takes raw pointers")]
pub fn add_product(output: &mut [f32], stride: usize, left: Matrix, right: Matrix, scale: f32) {
    const READ_OUTPUT: bool = true;
    const OUTPUT_SCALE: f32 = 1.0;
    const CONJUGATE: bool = false;

    assert_eq!(left.columns, right.rows);
    assert_fits(output, left.rows, right.columns, stride);
    // SAFETY: `assert_fits` has checked that all three shapes lie inside their slices, and `output`
    // is borrowed uniquely.
    #[rustfmt::skip]
    unsafe {
        gemm::gemm(
            left.rows, right.columns, left.columns,
            output.as_mut_ptr(), 1, stride as isize, READ_OUTPUT,
            left.data.as_ptr(), left.column_stride as isize, left.row_stride as isize,
            right.data.as_ptr(), right.column_stride as isize, right.row_stride as isize,
            OUTPUT_SCALE, scale,
            CONJUGATE, CONJUGATE, CONJUGATE,
            gemm::Parallelism::None,
        );
    };
}

/// Adds `added` to `states`, then applies layer normalisation to each row.
pub fn normalise(states: &mut [f32], added: &[f32], weight: &[f32], bias: &[f32], epsilon: f32) {
    let width = weight.len();
    for (row, added) in states.chunks_mut(width).zip(added.chunks(width)) {
        for (value, added) in row.iter_mut().zip(added) {
            *value += added;
        }
        let mean = sum(row, |value| value) / width as f32;
        let variance = sum(row, |value| (value - mean) * (value - mean)) / width as f32;
        let scale = (variance + epsilon).sqrt().recip();
        for ((value, weight), bias) in row.iter_mut().zip(weight).zip(bias) {
            *value = (*value - mean) * scale * weight + bias;
        }
    }
}

/// Sums in several lanes, which the compiler may turn into vector instructions. It may not do so
/// with a single running sum.
fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    const LANES: usize = 8;

    let (chunks, rest) = values.as_chunks::<LANES>();
    let lanes = chunks.iter().fold([0.0; LANES], |lanes, chunk| {
        std::array::from_fn(|lane| lanes[lane] + term(chunk[lane]))
    });
    let of_chunks: f32 = lanes.iter().sum();
    let of_rest: f32 = rest.iter().map(|value| term(*value)).sum();
    of_chunks + of_rest
}

/// Turns each row of `width` scores into weights that add up to 1.
pub fn softmax(rows: &mut [f32], width: usize) {
    for row in rows.chunks_mut(width) {
        // Taking off the largest leaves the weights as they are, and keeps `exp` within its range.
        let largest = row.iter().copied().fold(f32::MIN, f32::max);
        for value in row.iter_mut() {
            *value = exp(*value - largest);
        }
        let scale = sum(row, |value| value).recip();
        for value in row {
            *value *= scale;
        }
    }
}

/// The activation `(v + |v| × erf(|v| / √2)) / 2`, with Abramowitz and Stegun's formula 7.1.26 for
/// the error function. The constants have the names that they have there.
pub fn gelu(values: &mut [f32]) {
    const P: f32 = 0.327_591_1;
    const A1: f32 = 0.254_829_6;
    const A2: f32 = -0.284_496_72;
    const A3: f32 = 1.421_413_8;
    const A4: f32 = -1.453_152_1;
    const A5: f32 = 1.061_405_4;

    for value in values {
        let x = value.abs() * FRAC_1_SQRT_2;
        let t = (1.0 + P * x).recip();
        let polynomial = t * (A1 + t * (A2 + t * (A3 + t * (A4 + t * A5))));
        let erf = 1.0 - polynomial * exp(-x * x);
        *value = 0.5 * (*value + value.abs() * erf);
    }
}

/// For arguments up to 0. It has no branch or call, so loops over it are vectorised.
///
/// It splits `x` into `n × ln 2 + r` with a whole `n`, so that `exp(x)` is `2ⁿ × exp(r)`.
fn exp(x: f32) -> f32 {
    /// Lower arguments give as good as 0, and much lower ones would not fit a float's exponent.
    const LOWEST: f32 = -60.0;
    /// 1.5 × 2²³. Adding it rounds a float to a whole number, and leaves that in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    const EXPONENT_BIAS: u32 = 127;
    const MANTISSA_BITS: u32 = 23;

    let x = if x < LOWEST { LOWEST } else { x };
    let shifted = x * LOG2_E + ROUNDER;
    let n = shifted - ROUNDER;
    let r = x - n * LN_2;

    // Taylor's series up to r⁶, by Horner's rule.
    let high_terms = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0));
    let exp_r = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * high_terms)));
    let two_to_n = f32::from_bits(shifted.to_bits().wrapping_add(EXPONENT_BIAS) << MANTISSA_BITS);
    exp_r * two_to_n
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_functions_agree_with_the_exact_ones() {
        for step in 0..400 {
            let x = -0.1 * step as f32;
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-5, "{x}");
        }
        let mut values = [-3.0, -1.0, 0.0, 0.5, 2.0];
        gelu(&mut values);
        let exact = [-0.004_049_7, -0.158_655_3, 0.0, 0.345_731_2, 1.954_499_7];
        for (found, exact) in values.iter().zip(exact) {
            assert!((found - exact).abs() < 1e-5, "{found} is not {exact}");
        }
    }

    #[test]
    fn a_product_is_added_to_what_is_there() {
        let mut output = [1.0; 4];
        let left = Matrix::packed(&[1.0, 2.0, 3.0, 4.0], 2, 2);
        add_product(&mut output, 2, left, left.transposed(), 2.0);
        assert_eq!(output, [11.0, 23.0, 23.0, 51.0]);
    }
}
