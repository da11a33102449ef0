package diff

// slideUp steps each edit up as far as it goes. It reuses the memory of edits.
func slideUp(before, after []string, edits []Edit) []Edit {
	kept := len(edits)
	for i := len(edits) - 1; i >= 0; i-- {
		e := edits[i]
		for !e.empty() {
			if i > 0 && edits[i-1].OldEnd == e.OldStart {
				i--
				e.OldStart, e.NewStart = edits[i].OldStart, edits[i].NewStart
				continue
			}
			if e.OldEnd == 0 || e.NewEnd == 0 || before[e.OldEnd-1] != after[e.NewEnd-1] {
				kept--
				edits[kept] = e
				break
			}
			if e.OldLen() == 0 || e.NewLen() == 0 {
				e.OldStart--
				e.NewStart--
			}
			e.OldEnd--
			e.NewEnd--
		}
	}
	return edits[kept:]
}

// slideDown steps each edit down as far as it goes. It reuses the memory of edits.
func slideDown(before, after []string, edits []Edit) []Edit {
	kept := edits[:0]
	for i := 0; i < len(edits); i++ {
		e := edits[i]
		for !e.empty() {
			if i+1 < len(edits) && edits[i+1].OldStart == e.OldEnd {
				i++
				e.OldEnd, e.NewEnd = edits[i].OldEnd, edits[i].NewEnd
				continue
			}
			if e.OldStart == len(before) || e.NewStart == len(after) || before[e.OldStart] != after[e.NewStart] {
				kept = append(kept, e)
				break
			}
			if e.OldLen() == 0 || e.NewLen() == 0 {
				e.OldEnd++
				e.NewEnd++
			}
			e.OldStart++
			e.NewStart++
		}
	}
	return kept
}
