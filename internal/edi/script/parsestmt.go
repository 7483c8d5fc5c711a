package script

var modifiers = setOf("public private protected internal static readonly const virtual")

// parse returns the methods and the declarations of fields in a source.
func parse(s Source) (members []*node) {
	p := &parser{tokens: lex(s)}
	for p.peek(0).kind != endToken {
		if !p.accept(";") {
			members = append(members, p.member())
		}
	}
	return members
}

func (p *parser) member() *node {
	shared := false
	for p.peek(0).kind == symbolToken && modifiers[p.peek(0).text] {
		shared = shared || p.at("static") || p.at("const")
		p.next()
	}
	n := p.node(methodForm, nil)
	n.typ = p.typeName()
	if !p.peek(1).is("(") {
		n = p.variables(n.typ)
		if shared {
			n.text = "static"
		}
		p.expect(";")
		return n
	}
	n.text = p.name()
	p.expect("(")
	n.parts = append(n.parts, p.list(")", p.parameter)...)
	n.parts[0] = p.block()
	return n
}

func (p *parser) parameter() *node {
	mode := p.node(wordForm)
	if p.at("ref") || p.at("out") || p.at("params") {
		mode.text = p.next().text
	}
	n := p.node(parameterForm, mode, nil)
	n.typ = p.typeName()
	n.text = p.name()
	if p.accept("=") {
		n.parts[1] = p.expression()
	}
	return n
}

func (p *parser) variables(typ string) *node {
	all := p.node(declarationsForm)
	for len(all.parts) == 0 || p.accept(",") {
		n := p.node(variableForm, nil)
		n.typ, n.text = typ, p.name()
		if p.accept("=") {
			n.parts[0] = p.value()
		}
		all.parts = append(all.parts, n)
	}
	return all
}

// simple reads declarations, or else expressions, and a semicolon.
func (p *parser) simple() *node {
	p.accept("const")
	before := p.tokens
	typ := p.tryType()
	if typ != "" && p.peek(0).kind == nameToken {
		n := p.variables(typ)
		p.expect(";")
		return n
	}
	if primitives[typ] && p.at("?") {
		refuse(p.peek(0).at, "the type %s? is not supported", typ)
	}
	p.tokens = before
	n := p.node(blockForm)
	n.parts = p.list(";", p.expression)
	return n
}

func (p *parser) block() *node {
	n := p.node(blockForm)
	p.expect("{")
	for !p.accept("}") {
		n.parts = append(n.parts, p.statement())
	}
	return n
}

func (p *parser) statement() *node {
	defer p.restore(p.deeper())
	n := p.node(jumpForm)
	switch {
	case p.at("{"):
		return p.block()
	case p.accept("if"):
		n.form, n.parts = ifForm, []*node{p.bracketed(), p.statement(), nil}
		if p.accept("else") {
			n.parts[2] = p.statement()
		}
	case p.accept("while"):
		n.form, n.parts = forForm, []*node{nil, p.bracketed(), nil, p.statement()}
	case p.accept("do"):
		body := p.statement()
		p.expect("while")
		n.form, n.parts = doForm, []*node{nil, p.bracketed(), nil, body}
		p.expect(";")
	case p.accept("for"):
		p.expect("(")
		n.form, n.parts = forForm, []*node{p.simple(), p.optional(";"), p.node(blockForm, p.list(")", p.expression)...), p.statement()}
	case p.accept("foreach"):
		p.expect("(")
		n.form, n.typ, n.text = foreachForm, p.typeName(), p.name()
		p.expect("in")
		collection := p.expression()
		p.expect(")")
		n.parts = []*node{collection, p.statement()}
	case p.accept("switch"):
		n.form, n.parts = switchForm, []*node{p.bracketed()}
		p.expect("{")
		for !p.accept("}") {
			n.parts = append(n.parts, p.section())
		}
	case p.accept("try"):
		return p.try()
	case p.at("return"), p.at("throw"), p.at("break"), p.at("continue"):
		n.text = p.next().text
		n.parts = []*node{p.optional(";")}
	default:
		return p.simple()
	}
	return n
}

func (p *parser) section() *node {
	body := p.node(blockForm)
	n := p.node(sectionForm, body)
	atLabel := func() bool { return p.at("case") || p.at("default") }
	for len(n.parts) == 1 || atLabel() {
		if !p.accept("default") {
			p.expect("case")
		}
		n.parts = append(n.parts, p.optional(":"))
	}
	for !atLabel() && !p.at("}") {
		body.parts = append(body.parts, p.statement())
	}
	return n
}

func (p *parser) try() *node {
	n := p.node(tryForm, p.block(), nil)
	for p.accept("catch") {
		catch := p.node(catchForm)
		catch.typ = "Exception"
		if p.accept("(") {
			catch.typ = p.typeName()
			if !p.at(")") {
				catch.text = p.name()
			}
			p.expect(")")
		}
		catch.parts = []*node{p.block()}
		n.parts = append(n.parts, catch)
	}
	if p.accept("finally") {
		n.parts[1] = p.block()
	}
	return n
}
