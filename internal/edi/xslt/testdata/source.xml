<?xml version="1.0"?>
<?route fast?>
<shop xmlns:p="urn:p" xml:lang="en-GB" name="Tom &amp; Co">
  <!-- stock -->
  <item id="1" kind="tool" price="10.5"><name>Saw</name><qty>3</qty><note>sharp <b>and</b> long</note></item>
  <item id="2" kind="food" price="0.25"><name>apple</name><qty>120</qty><p:tag p:on="yes">Größe</p:tag></item>
  <item id="3" kind="tool" price="7"><name>Axe</name><qty>n/a</qty><part><part><name>head</name></part></part></item>
  <box xml:lang="de"><item id="4" kind="food" price="-2"><name>Zimt</name><qty> 8 </qty></item><empty/></box>
  <item id="5" kind="toy" price="1234567.891" xml:id="last"><name>  big   "kite"  &lt;1&gt;</name><qty>1</qty></item>
</shop>
