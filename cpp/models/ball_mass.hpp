// The probability that a Gaussian mixture gives to a Euclidean ball.
//
// For one component, the squared distance from the ball's centre to a draw is a generalised
// chi-square variable, and the mass is its distribution function. Neighbour balls lie deep in the
// lower tail, where series and quadrature lose every digit. A saddlepoint formula keeps its
// relative error there (a few percent at one dimension, less above), works in logs, and costs a
// few passes over the dimensions.
#pragma once

#include "rows.hpp"

namespace nnkl {

// Several mixtures of the same shape, as row-major arrays.
struct MixtureStack {
  const double* log_weights;  // mixtures x components
  const double* means;        // mixtures x components x dim
  const double* variances;    // mixtures x components x dim: the covariances' eigenvalues, positive
  const double* axes;         // mixtures x components x dim x dim: their eigenvectors, one a row
  Int components;
  Int dim;
};

// Concentric balls around each of `count` centres.
struct Balls {
  const double* centres;        // count x dim
  const double* squared_radii;  // count x per_centre, positive; quickest when ascending
  const Int* mixture;           // count: which mixture of the stack measures these balls
  Int count;
  Int per_centre;
};

// Writes count x per_centre log masses. The result does not depend on `threads`.
void log_ball_mass(const MixtureStack& stack, const Balls& balls, int threads, double* out);

}  // namespace nnkl
