// Package diff compares texts line by line. Start with [Texts].
//
// Merges are computed from these edits and must give the same bytes for ever,
// so the algorithm is part of the stored format: an implementation may get
// faster, but may not give another result than the one specified here.
//
// # Lines
//
// Only "\n" ends a line, and it is part of the line. Two lines are equal when
// their bytes are.
//
// # Matching
//
// A box is a range of old lines and a range of new lines. Matching starts with
// the box of both whole texts, a run length of 32 and a depth of 0:
//
//  1. Match the equal lines at the start of the box, then those at its end,
//     and take them out of it. If its sides now have no line in common, or the
//     run length is 0, the box is an edit (unless it is empty).
//  2. If the depth is below 8, find the box's anchors. If there are any, match
//     them, and match each box between and around them with the depth one
//     greater. But go on to step 3 instead if the walk would leave fewer lines
//     unmatched, on both sides together, than half the anchors' drift, rounded
//     down. The drift is the sum, over the boxes that the anchors leave, of the
//     difference in length between the two sides.
//  3. Walk the box, and match each box that the walk leaves with half the run
//     length, rounded down.
//
// Anchors are those of patience diff. Take the lines that occur exactly once on
// each side of the box, in old order. Deal each onto the leftmost pile whose
// top line comes later in the new text, or else onto a new pile on the right,
// and link it to the top of the pile to its left. The anchors are the top of
// the last pile and the lines that its links lead to.
//
// The walk starts at the start of both sides and repeats this: skip a old lines
// and b new lines so that the next run-length lines, all inside the box, are
// equal, then match lines for as long as they are equal inside the box. Of all
// such a and b it takes those with the least max(a, b), then those after which
// the sides differ least in length, then the greatest a, then the greatest b.
// When there are none, it skips all the rest. What each step skips is a box
// that the walk leaves.
//
// # Sliding
//
// An edit steps up if the old line before its old end equals the new line
// before its new end: both ends go back a line, and so do both starts if a side
// was empty. It steps down if the old line at its old start equals the new line
// at its new start: both starts go on a line, and so do both ends if a side was
// empty. An edit that touches the next one in its direction joins it before it
// steps again, and one that becomes empty on both sides is dropped.
//
// Each edit, from last to first, steps up as far as it can without entering
// the equal lines at the start of the texts. Then each, from first to last,
// steps down as far as it can. So an insertion or deletion that could stand in
// several places joins another edit if it can reach one, and otherwise stands
// in the last place, whatever else changed in the file.
//
// # Cost
//
// Boxes nest at most 15 deep, and a level takes O(n log n) time in all.
package diff
