package formula

// A Search is one place in the formulas where a row is looked up.
type Search struct {
	Group int
	// Keys has the origin of each of the group's.
	Keys []KeyOrigin
}

// A KeyOrigin says where the value of a lookup's key comes from. The zero KeyOrigin is a computation.
type KeyOrigin struct {
	Constant bool
	// Column, unless it is empty, is taken as it is: from the row that From finds or, if that is nil, from the source.
	Column string
	From   *Search
}

// Searches returns them all.
func (p *Program) Searches() (all []*Search) {
	seen := map[*node]*Search{}
	var visit func(n *node)
	visit = func(n *node) {
		if _, ok := seen[n]; ok || n == nil || !n.looksUp() {
			return
		}
		seen[n] = nil
		for _, arg := range n.args {
			visit(arg)
		}
		if n.op != opFind {
			return
		}
		s := &Search{Group: n.index}
		for _, key := range n.args {
			s.Keys = append(s.Keys, p.originOf(key, seen))
		}
		seen[n], all = s, append(all, s)
	}
	visit(p.where)
	for _, n := range p.fields {
		visit(n)
	}
	return all
}

func (p *Program) originOf(key *node, searches map[*node]*Search) KeyOrigin {
	switch {
	case key.op == opConstant:
		return KeyOrigin{Constant: true}
	case key.op == opColumn:
		return KeyOrigin{Column: p.spec.Source[key.index].Name}
	case key.op == opApply && len(key.args) == 1 && key.args[0].op == opFind:
		from := searches[key.args[0]]
		return KeyOrigin{Column: p.groups[from.Group].Fields[key.index], From: from}
	}
	return KeyOrigin{}
}
