<?xml version="1.0" encoding="UTF-8"?>
<!-- An order map in the manner of BizTalk's mapper, with a variable for each functoid and C# of the kind that it generates. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:msxsl="urn:schemas-microsoft-com:xslt"
    xmlns:var="http://schemas.microsoft.com/BizTalk/2003/var" xmlns:userCSharp="http://schemas.microsoft.com/BizTalk/2003/userCSharp"
    xmlns:s0="http://schemas.microsoft.com/BizTalk/EDI/EDIFACT/2006" xmlns:ns0="urn:example:orders"
    exclude-result-prefixes="msxsl var s0 userCSharp">
  <xsl:output method="xml" omit-xml-declaration="yes"/>
  <xsl:template match="/">
    <xsl:apply-templates select="/s0:EFACT_D96A_ORDERS"/>
  </xsl:template>
  <xsl:template match="/s0:EFACT_D96A_ORDERS">
    <xsl:variable name="var:v1" select="userCSharp:StringConcat('PO-', string(s0:BGM/BGM02/text()))"/>
    <ns0:Order>
      <Number><xsl:value-of select="$var:v1"/></Number>
      <xsl:for-each select="s0:DTM/s0:C507">
        <xsl:variable name="var:v2" select="userCSharp:LogicalEq(string(C50701/text()), '2')"/>
        <xsl:if test="string($var:v2)='true'">
          <Due><xsl:value-of select="userCSharp:IsoDate(string(C50702/text()))"/></Due>
        </xsl:if>
      </xsl:for-each>
      <xsl:for-each select="s0:NADLoop1/s0:NAD">
        <xsl:variable name="var:v3" select="userCSharp:LogicalEq(string(NAD01/text()), 'BY')"/>
        <xsl:if test="$var:v3">
          <Buyer><xsl:value-of select="userCSharp:StringTrimRight(string(s0:C082/C08201/text()))"/></Buyer>
        </xsl:if>
      </xsl:for-each>
      <xsl:variable name="var:v4" select="userCSharp:InitCumulativeSum(0)"/>
      <xsl:for-each select="s0:LINLoop1">
        <xsl:variable name="var:v5" select="string(s0:QTY_3/s0:C186_3/C18602/text())"/>
        <xsl:variable name="var:v6" select="userCSharp:MathMultiply($var:v5, string(s0:PRILoop1/s0:PRI/s0:C509/C50902/text()))"/>
        <xsl:variable name="var:v7" select="userCSharp:MathRound(string($var:v6), '2')"/>
        <xsl:variable name="var:v8" select="userCSharp:AddToCumulativeSum(0, string($var:v7), '1000')"/>
        <Line>
          <Position><xsl:value-of select="userCSharp:NextPosition()"/></Position>
          <Item><xsl:value-of select="userCSharp:StringLeft(string(s0:LIN/s0:C212/C21201/text()), '12')"/></Item>
          <Quantity><xsl:value-of select="$var:v5"/></Quantity>
          <Amount><xsl:value-of select="$var:v7"/></Amount>
        </Line>
      </xsl:for-each>
      <Total><xsl:value-of select="userCSharp:GetCumulativeSum(0)"/></Total>
    </ns0:Order>
  </xsl:template>
  <msxsl:script language="C#" implements-prefix="userCSharp"><![CDATA[
int position = 0;
System.Collections.ArrayList sums = new System.Collections.ArrayList();

public int NextPosition() { position += 10; return position; }

public string IsoDate(string digits) {
  return DateTime.ParseExact(digits, "yyyyMMdd", System.Globalization.CultureInfo.InvariantCulture).ToString("yyyy-MM-dd");
}

public bool IsNumeric(string text, ref double number) {
  if (text == null) return false;
  return Double.TryParse(text, System.Globalization.NumberStyles.Float | System.Globalization.NumberStyles.AllowThousands,
    System.Globalization.CultureInfo.InvariantCulture, out number);
}

public string StringConcat(string a, string b) { return a + b; }

public string StringTrimRight(string text) { return text == null ? "" : text.TrimEnd(null); }

public string StringLeft(string text, string count) {
  double n = 0;
  if (text == null || !IsNumeric(count, ref n) || n < 1) return "";
  return (int)n < text.Length ? text.Substring(0, (int)n) : text;
}

public bool LogicalEq(string a, string b) {
  double x = 0, y = 0;
  if (IsNumeric(a, ref x) && IsNumeric(b, ref y)) return x == y;
  return String.Compare(a, b, StringComparison.Ordinal) == 0;
}

public string MathMultiply(string a, string b) {
  System.Collections.ArrayList factors = new System.Collections.ArrayList();
  factors.Add(a);
  factors.Add(b);
  double product = 1;
  foreach (string factor in factors) {
    double x = 0;
    if (!IsNumeric(factor, ref x)) return "";
    product *= x;
  }
  return product.ToString(System.Globalization.CultureInfo.InvariantCulture);
}

public string MathRound(string text, string places) {
  double x = 0, n = 0;
  if (!IsNumeric(text, ref x) || !IsNumeric(places, ref n) || n < 0) return "";
  return Math.Round(x, (int)n).ToString(System.Globalization.CultureInfo.InvariantCulture);
}

public string InitCumulativeSum(int slot) {
  while (sums.Count <= slot) sums.Add("");
  sums[slot] = "";
  return "";
}

public string AddToCumulativeSum(int slot, string text, string scope) {
  double x = 0;
  if (IsNumeric(text, ref x)) sums[slot] = sums[slot] is double ? (double)sums[slot] + x : x;
  return GetCumulativeSum(slot);
}

public string GetCumulativeSum(int slot) {
  return sums[slot] is double ? ((double)sums[slot]).ToString(System.Globalization.CultureInfo.InvariantCulture) : "";
}
]]></msxsl:script>
</xsl:stylesheet>
