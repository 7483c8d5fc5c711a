package mirror

import (
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/spill"
)

// A part is the rows and the entries of some of the keys, joined. Parts can be joined side by side.
type part struct {
	Rules
	rowSize       int
	rows, entries []byte

	keys    table
	losers  []loser
	repeats []repeat
	twins   map[int]int
}

// A loser is a row with that hash, whose key another has won.
type loser struct {
	row  int
	hash uint64
	to   *slot
}

// A repeat is a row whose key came so many times before.
type repeat struct {
	row int
	nth uint32
}

// join makes p the part with that number.
func (p *part) join(rows, entries *spill.Partitioned, number uint8) (err error) {
	if p.rows, err = rows.Read(p.rows[:0], number); err != nil {
		return err
	}
	if p.entries, err = entries.Read(p.entries[:0], number); err != nil {
		return err
	}
	p.keys.reset(len(p.rows)/p.rowSize + len(p.entries)/recordSize)
	p.losers, p.repeats, p.twins = p.losers[:0], p.repeats[:0], nil

	for b := p.entries; len(b) > 0; b = b[recordSize:] {
		k, hash, n, tag := readRecord(b)
		s := p.keys.at(k)
		s.entry, s.sentHash, s.tag = n+1, hash, tag
	}
	p.pickWinners()
	if p.Spelled && len(p.losers) > 0 {
		p.findTwins()
	}
	return nil
}

func (p *part) pickWinners() {
	for b := p.rows; len(b) > 0; b = b[p.rowSize:] {
		k, hash, n, tag := readRecord(b)
		s := p.keys.at(k)
		if p.Repeats {
			s.seen++
			if nth := s.seen - 1; nth > 0 {
				s = p.keys.at(k.Nth(nth))
				if tag == tagWritable {
					p.repeats = append(p.repeats, repeat{n, nth})
				}
			}
		}
		s.present, s.wanted = true, s.wanted || tag != tagFiltered
		if tag != tagWritable {
			continue
		}
		var rank data.Rank
		if p.Ranked {
			rank = data.Rank{Whole: int64(le.Uint64(b[recordSize:])), Part: le.Uint64(b[recordSize+8:])}
		}
		switch {
		case s.winner == 0:
		case rank.Compare(s.rank) >= 0:
			p.losers = append(p.losers, loser{s.winner - 1, s.hash, s})
		default:
			p.losers = append(p.losers, loser{n, hash, s})
			continue
		}
		s.winner, s.hash, s.rank = n+1, hash, rank
	}
}

// findTwins takes the winner from each key that the rows spell in several ways.
func (p *part) findTwins() {
	type spelled struct {
		row      int
		spelling uint64
	}
	rivals := map[*slot][]spelled{}
	for _, l := range p.losers {
		rivals[l.to] = nil
	}
	for b := p.rows; len(b) > 0; b = b[p.rowSize:] {
		k, _, n, tag := readRecord(b)
		s := p.keys.at(k)
		if all, contested := rivals[s]; contested && tag == tagWritable {
			rivals[s] = append(all, spelled{n, le.Uint64(b[p.rowSize-spellingSize:])})
		}
	}
	p.twins = map[int]int{}
	for s, all := range rivals {
		first := all[0]
		other := slices.IndexFunc(all, func(row spelled) bool { return row.spelling != first.spelling })
		if other < 0 {
			continue
		}
		s.winner = 0
		for _, row := range all {
			p.twins[row.row] = first.row
			if row.spelling == first.spelling {
				p.twins[row.row] = all[other].row
			}
		}
	}
}
