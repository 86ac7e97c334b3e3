//! The arithmetic that BERT needs. `gemm` picks the processor's widest kernels at run time, so the build is portable.

#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    data: &'a [f32],
    /// Rows, then columns.
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a> Matrix<'a> {
    pub fn rows(data: &'a [f32], rows: usize, columns: usize, stride: usize) -> Self {
        assert!(rows > 0 && columns <= stride && (rows - 1) * stride + columns <= data.len());
        Self {
            data,
            shape: [rows, columns],
            strides: [stride, 1],
        }
    }

    pub fn transposed(self) -> Self {
        Self {
            data: self.data,
            shape: [self.shape[1], self.shape[0]],
            strides: [self.strides[1], self.strides[0]],
        }
    }
}

/// `output += scale × left × right`, where `output`'s rows are `stride` apart.
#[expect(unsafe_code, reason = "gemm takes raw pointers")]
pub fn add_product(output: &mut [f32], stride: usize, left: Matrix, right: Matrix, scale: f32) {
    let ([rows, depth], [right_depth, columns]) = (left.shape, right.shape);
    assert_eq!(depth, right_depth);
    Matrix::rows(output, rows, columns, stride);
    let ([left_row, left_column], [right_row, right_column]) = (
        left.strides.map(|s| s as isize),
        right.strides.map(|s| s as isize),
    );
    // SAFETY: `Matrix::rows` has checked that all three shapes lie inside their slices, and `output` is borrowed uniquely.
    #[rustfmt::skip]
    unsafe {
        gemm::gemm(
            rows, columns, depth,
            output.as_mut_ptr(), 1, stride as isize, true,
            left.data.as_ptr(), left_column, left_row,
            right.data.as_ptr(), right_column, right_row,
            1.0, scale, false, false, false, gemm::Parallelism::None,
        );
    };
}

/// Adds `added` to `states`, then applies layer normalisation to each row.
pub fn normalise(states: &mut [f32], added: &[f32], weight: &[f32], bias: &[f32], epsilon: f32) {
    let width = weight.len();
    for (row, added) in states.chunks_mut(width).zip(added.chunks(width)) {
        row.iter_mut()
            .zip(added)
            .for_each(|(value, added)| *value += added);
        let mean = sum(row, |value| value) / width as f32;
        let scale = (sum(row, |value| (value - mean) * (value - mean)) / width as f32 + epsilon)
            .sqrt()
            .recip();
        for ((value, weight), bias) in row.iter_mut().zip(weight).zip(bias) {
            *value = (*value - mean) * scale * weight + bias;
        }
    }
}

/// In eight lanes, which the compiler may turn into vector instructions where a single running sum it may not.
fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<8>();
    let lanes = chunks.iter().fold([0.0; 8], |lanes, chunk| {
        std::array::from_fn(|lane| lanes[lane] + term(chunk[lane]))
    });
    lanes.iter().sum::<f32>() + rest.iter().map(|value| term(*value)).sum::<f32>()
}

pub fn softmax(rows: &mut [f32], width: usize) {
    for row in rows.chunks_mut(width) {
        let largest = row.iter().copied().fold(f32::MIN, f32::max);
        row.iter_mut()
            .for_each(|value| *value = exp(*value - largest));
        let scale = sum(row, |value| value).recip();
        row.iter_mut().for_each(|value| *value *= scale);
    }
}

/// Through Abramowitz and Stegun's formula 7.1.26 for the error function.
pub fn gelu(values: &mut [f32]) {
    for value in values {
        let x = value.abs() * std::f32::consts::FRAC_1_SQRT_2;
        let t = (1.0 + 0.327_591_1 * x).recip();
        let tail = t
            * (0.254_829_6
                + t * (-0.284_496_72 + t * (1.421_413_8 + t * (-1.453_152_1 + t * 1.061_405_4))));
        *value = 0.5 * (*value + value.abs() * (1.0 - tail * exp(-x * x)));
    }
}

/// For arguments up to 0. It has no branch or call, so loops over it are vectorised.
fn exp(x: f32) -> f32 {
    const ROUNDER: f32 = 12_582_912.0;
    let x = if x < -60.0 { -60.0 } else { x };
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let r = x - (shifted - ROUNDER) * std::f32::consts::LN_2;
    let series = 1.0
        + r * (1.0
            + r * (0.5
                + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0))))));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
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
        for (found, exact) in
            values
                .iter()
                .zip([-0.004_049_7, -0.158_655_3, 0.0, 0.345_731_2, 1.954_499_7])
        {
            assert!((found - exact).abs() < 1e-5, "{found} is not {exact}");
        }
    }

    #[test]
    fn a_product_is_added_to_what_is_there() {
        let (mut output, left) = ([1.0; 4], [1.0, 2.0, 3.0, 4.0]);
        let left = Matrix::rows(&left, 2, 2, 2);
        add_product(&mut output, 2, left, left.transposed(), 2.0);
        assert_eq!(output, [11.0, 23.0, 23.0, 51.0]);
    }
}
