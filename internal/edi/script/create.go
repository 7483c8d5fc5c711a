package script

// initial compiles the first value of a variable, which for an array may be items in braces.
func (c *compiler) initial(n *node, t *class) expr {
	if n.form != initializerForm || t.name != "[]" {
		return c.convert(n, c.expr(n), t)
	}
	var items []evaluator
	for _, item := range n.parts {
		items = append(items, c.convert(item, c.expr(item), t.args[0]).eval)
	}
	return arrayOf(t, items)
}

func arrayOf(t *class, items []evaluator) expr {
	return expr{typ: t, eval: func(m *Machine) Value {
		values := m.items(len(items))
		for i, item := range items {
			values[i] = item(m)
		}
		return listValue(t, values)
	}}
}

func (c *compiler) newArray(n *node) expr {
	items, length := n.parts[0], n.parts[1]
	switch {
	case n.typ == "[]" && items != nil && len(items.parts) > 0:
		return c.inferredArray(items)
	case items != nil:
		return c.initial(items, c.resolve(n.at, n.typ))
	case length == nil:
		refuse(n.at, "a new array needs a length or items")
	}
	t, count := c.resolve(n.at, n.typ), c.convert(n, c.expr(length), intType).eval
	return expr{typ: t, eval: func(m *Machine) Value {
		n := count(m).int()
		if n < 0 {
			throw("OverflowException", "Arithmetic operation resulted in an overflow.")
		}
		values, zero := m.items(n), t.args[0].zero()
		for i := range values {
			values[i] = zero
		}
		return listValue(t, values)
	}}
}

// inferredArray compiles new[] { … }, whose type is the widest among its items.
func (c *compiler) inferredArray(n *node) expr {
	items := c.exprs(n.parts)
	widest := items[0].typ
	for _, item := range items {
		if widest.widens(item.typ) {
			widest = item.typ
		}
	}
	if widest == voidType || widest == nullType {
		refuse(n.at, "the array has no type")
	}
	var values []evaluator
	for _, item := range items {
		values = append(values, c.convert(n, item, widest).eval)
	}
	return arrayOf(c.types.instance("[]", widest), values)
}

// creation compiles new, with any items in braces that follow it.
func (c *compiler) creation(n *node) expr {
	made := c.callMember(n, expr{typ: c.resolve(n.at, n.typ)}, "new()", c.exprs(n.parts[1:])...)
	if n.parts[0] == nil {
		return made
	}
	save, saved := c.hold(made)
	steps := []expr{save}
	for _, item := range n.parts[0].parts {
		args := []*node{item}
		if item.form == initializerForm {
			args = item.parts
		}
		steps = append(steps, c.callMember(item, saved, "Add()", c.exprs(args)...))
	}
	return inOrder(append(steps, saved)...)
}
