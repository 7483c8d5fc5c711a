package script

import "slices"

// A collection is an array, a list, a set, a dictionary or one of its pairs.
type collection struct {
	// items are the keys of a dictionary, and values their values.
	items, values []Value
	// index finds the items of a set or a dictionary.
	index map[identity]int
	// version counts the changes that end a foreach.
	version int
	// shrunk is set once a key has been removed, after which .NET's order is not that of adding.
	shrunk bool
}

const collectionBytes = 80

func listValue(t *class, items []Value) Value { return objectValue(t, &collection{items: items}) }

func (v Value) collection() *collection { return object[collection](v) }

// items returns room for so many items.
func (m *Machine) items(count int) []Value {
	m.spend(collectionBytes + count*valueBytes)
	return make([]Value, count)
}

// searched returns the items of the object, all of which are about to be visited.
func (c invocation) searched() []Value {
	items := c.args[0].present().collection().items
	c.step(len(items))
	return items
}

func (c invocation) indexOf() int {
	id := c.args[1].identity()
	c.spend(len(id.text) * len(c.args[0].present().collection().items))
	return slices.IndexFunc(c.searched(), func(item Value) bool { return item.identity() == id })
}

// splice replaces some items of the list with others.
func (c invocation) splice(from, to int, items ...Value) Value {
	list := c.args[0].collection()
	checkRange(from >= 0 && from <= to && to <= len(list.items))
	c.spend(2*len(items)*valueBytes + len(list.items) - from)
	list.items = slices.Replace(list.items, from, to, items...)
	list.version++
	return Value{}
}

// item returns the place of the item whose index is the first argument.
func (c invocation) item() *Value {
	items, i := c.args[0].collection().items, c.int(1)
	inside := i >= 0 && i < len(items)
	if !inside && c.args[0].typ.name == "[]" {
		throwIndex()
	}
	checkRange(inside)
	return &items[i]
}

func count(c invocation) Value { return intValue(len(c.args[0].collection().items)) }

// addLists defines arrays, List and ArrayList.
func (l library) addLists() {
	l.add("int [].Length", count)
	l.add("int MatchCollection.Count", count)
	l.add("int List.Count", count)
	l.add("int KeyCollection.Count", count)
	l.add("void [].set[](int, T)", func(c invocation) Value {
		if v := c.args[2]; !v.isNull() && !v.typ.is(c.args[0].typ.args[0]) {
			stop("an array is given an item of another type")
		}
		*c.item() = c.args[2]
		return Value{}
	})
	l.add("void List.set[](int, T)", func(c invocation) Value {
		*c.item() = c.args[2]
		c.args[0].collection().version++
		return Value{}
	})
	for owner, prefix := range map[string]string{"List": "List.", "[]": "[].Array."} {
		l.add("T "+owner+".get[](int)", func(c invocation) Value { return *c.item() })
		l.add("int "+prefix+"IndexOf(T)", func(c invocation) Value { return intValue(c.indexOf()) })
		l.add("void "+prefix+"Reverse()", func(c invocation) Value {
			slices.Reverse(c.searched())
			return Value{}
		})
		l.add("void "+prefix+"Sort()", func(c invocation) Value {
			slices.SortStableFunc(c.searched(), func(x, y Value) int {
				c.step(1)
				return c.compare(x, y)
			})
			return Value{}
		})
	}

	l.add("static This List.new(int?)", func(c invocation) Value {
		// Most lists in maps hold the few operands of a functoid, for which one allocation serves.
		made := new(struct {
			collection
			room [4]Value
		})
		c.spend(collectionBytes + len(made.room)*valueBytes)
		made.items = made.room[:0]
		return objectValue(c.typ, &made.collection)
	})
	end := func(c invocation) int { return len(c.args[0].collection().items) }
	add := func(c invocation) Value {
		list := c.args[0].collection()
		c.spend(2 * valueBytes)
		list.items = append(list.items, c.args[1])
		list.version++
		return intValue(len(list.items) - 1)
	}
	l.add("void List.Add(T)", add)
	l.add("int ArrayList.Add(T)", add)
	for _, other := range []string{"T[]", "This"} {
		l.add("static This List.new("+other+")", copyItems)
		l.add("void List.AddRange("+other+")", func(c invocation) Value {
			return c.splice(end(c), end(c), slices.Clone(c.args[1].required().collection().items)...)
		})
	}
	l.add("T[] List.ToArray()", copyItems)
	l.add("bool List.Contains(T)", func(c invocation) Value { return BoolValue(c.indexOf() >= 0) })
	l.add("void List.Insert(int, T)", func(c invocation) Value { return c.splice(c.int(1), c.int(1), c.args[2]) })
	l.add("void List.RemoveAt(int)", func(c invocation) Value { return c.splice(c.int(1), c.int(1)+1) })
	l.add("void List.Clear()", func(c invocation) Value { return c.splice(0, end(c)) })
	l.add("bool List.Remove(T)", func(c invocation) Value {
		i := c.indexOf()
		if i >= 0 {
			c.splice(i, i+1)
		}
		return BoolValue(i >= 0)
	})
}

func copyItems(c invocation) Value {
	from := c.args[0].required().collection().items
	items := c.items(len(from))
	copy(items, from)
	return listValue(c.typ, items)
}

// enumerator returns the type of what foreach finds in another, and what finds it.
func (c *compiler) enumerator(n *node, t *class) (item *class, itemsOf func(*Machine, Value) *collection) {
	switch t.name {
	case "string":
		return charType, (*Machine).chars
	case "[]", "List", "ArrayList", "MatchCollection", "KeyCollection", "HashSet":
		return t.args[0], func(_ *Machine, v Value) *collection { return v.collection().inOrder() }
	case "Dictionary":
		pair := c.types.instance("KeyValuePair", t.args...)
		return pair, func(m *Machine, v Value) *collection {
			table := v.collection().inOrder()
			pairs := m.items(len(table.items))
			for i, key := range table.items {
				m.spend(collectionBytes)
				pairs[i] = listValue(pair, []Value{key, table.values[i]})
			}
			return &collection{items: pairs}
		}
	}
	refuse(n.at, "foreach over %v is not supported", t)
	return nil, nil
}
