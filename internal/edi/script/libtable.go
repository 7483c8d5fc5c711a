package script

// inOrder returns the collection, whose items must be in the order that .NET gives.
func (t *collection) inOrder() *collection {
	if t.shrunk {
		stop("going through a dictionary or set from which keys were removed is not supported")
	}
	return t
}

// key returns the table that is the object, and the identity of the key that is the first argument.
func (c invocation) key() (*collection, identity) {
	if c.args[0].typ.name != "HashSet" {
		c.args[1].required()
	}
	id := c.args[1].identity()
	c.spend(len(id.text))
	return c.args[0].collection(), id
}

// lookUp returns the value of the key.
func (c invocation) lookUp() (v Value, found bool) {
	table, id := c.key()
	i, found := table.index[id]
	if !found {
		return Value{}, false
	}
	return table.values[i], true
}

// put gives the key a value.
func (c invocation) put(v Value) Value {
	const entryBytes = 160
	table, id := c.key()
	table.version++
	i, found := table.index[id]
	if found {
		table.values[i] = v
		return Value{}
	}
	c.spend(entryBytes)
	table.index[id] = len(table.items)
	table.items, table.values = append(table.items, c.args[1]), append(table.values, v)
	return Value{}
}

// remove takes the key out, and fills its place with the last.
func (c invocation) remove() Value {
	table, id := c.key()
	i, found := table.index[id]
	if found {
		last := len(table.items) - 1
		table.index[table.items[last].identity()] = i
		table.items[i], table.values[i] = table.items[last], table.values[last]
		table.items, table.values, table.shrunk = table.items[:last], table.values[:last], true
		delete(table.index, id)
	}
	return BoolValue(found)
}

// addTables defines Dictionary, Hashtable and HashSet.
func (l library) addTables() {
	contains := func(c invocation) Value {
		_, found := c.lookUp()
		return BoolValue(found)
	}
	for _, owner := range []string{"Dictionary", "HashSet"} {
		l.add("static This "+owner+".new()", func(c invocation) Value {
			c.spend(2 * collectionBytes)
			return objectValue(c.typ, &collection{index: map[identity]int{}})
		})
		l.add("int "+owner+".Count", count)
		l.add("bool "+owner+".Remove(T)", invocation.remove)
		l.add("void "+owner+".Clear()", func(c invocation) Value {
			table := c.args[0].collection()
			*table = collection{index: map[identity]int{}, version: table.version + 1}
			return Value{}
		})
	}
	l.add("bool HashSet.Contains(T)", contains)
	l.add("bool Hashtable.Contains(T)", contains)
	l.add("bool Dictionary.ContainsKey(T)", contains)
	l.add("bool HashSet.Add(T)", func(c invocation) Value {
		_, found := c.lookUp()
		c.put(Value{})
		return BoolValue(!found)
	})
	l.add("void Dictionary.set[](T, V)", func(c invocation) Value { return c.put(c.args[2]) })
	l.add("void Dictionary.Add(T, V)", func(c invocation) Value {
		if contains(c).Bool() {
			throw("ArgumentException", "An item with the same key has already been added.")
		}
		return c.put(c.args[2])
	})
	l.add("V Dictionary.get[](T)", func(c invocation) Value {
		v, found := c.lookUp()
		if !found && c.args[0].typ.name != "Hashtable" {
			throw("KeyNotFoundException", "The given key was not present in the dictionary.")
		}
		return v
	})
	l.add("bool Dictionary.TryGetValue(T, out V)", func(c invocation) Value {
		v, found := c.lookUp()
		if !found {
			v = c.args[0].typ.args[1].zero()
		}
		*object[Value](c.args[2]) = v
		return BoolValue(found)
	})
	ordered := func(c invocation) *collection {
		if c.args[0].typ.name == "Hashtable" {
			stop("going through a Hashtable, whose order is not defined, is not supported")
		}
		return c.args[0].collection().inOrder()
	}
	l.add("KeyCollection<T> Dictionary.Keys", func(c invocation) Value { return objectValue(c.typ, ordered(c)) })
	l.add("KeyCollection<V> Dictionary.Values", func(c invocation) Value { return listValue(c.typ, ordered(c).values) })
	l.add("T KeyValuePair.Key", func(c invocation) Value { return c.args[0].collection().items[0] })
	l.add("V KeyValuePair.Value", func(c invocation) Value { return c.args[0].collection().items[1] })
}
