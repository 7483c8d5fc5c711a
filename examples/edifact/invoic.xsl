<?xml version="1.0" encoding="UTF-8"?>
<!-- Makes an INVOIC of a row and its lines. Sluice adds UNH and UNT, and leaves out whatever is empty. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
    xmlns:e="http://schemas.microsoft.com/BizTalk/EDI/EDIFACT/2006">

  <xsl:template match="/row">
    <e:EFACT_D96A_INVOIC>
      <e:BGM>
        <e:C002><C00201>380</C00201></e:C002>
        <BGM02><xsl:value-of select="concat('INV-', number)"/></BGM02>
        <BGM03>9</BGM03>
      </e:BGM>
      <e:DTM><e:C507><C50701>137</C50701><C50702><xsl:value-of select="translate(ordered, '-', '')"/></C50702><C50703>102</C50703></e:C507></e:DTM>
      <e:RFFLoop1><e:RFF><e:C506><C50601>ON</C50601><C50602><xsl:value-of select="number"/></C50602></e:C506></e:RFF></e:RFFLoop1>
      <e:NADLoop1><e:NAD><NAD01>BY</NAD01><e:C082><C08201><xsl:value-of select="buyer"/></C08201><C08203>9</C08203></e:C082></e:NAD></e:NADLoop1>
      <e:CUXLoop1><e:CUX><e:C504><C50401>2</C50401><C50402><xsl:value-of select="currency"/></C50402><C50403>4</C50403></e:C504></e:CUX></e:CUXLoop1>
      <xsl:apply-templates select="line"/>
      <e:UNS><UNS01>S</UNS01></e:UNS>
      <e:MOALoop4><e:MOA><e:C516><C51601>79</C51601><C51602><xsl:call-template name="total"/></C51602></e:C516></e:MOA></e:MOALoop4>
    </e:EFACT_D96A_INVOIC>
  </xsl:template>

  <xsl:template match="line">
    <e:LINLoop1>
      <e:LIN><LIN01><xsl:value-of select="line"/></LIN01><e:C212><C21201><xsl:value-of select="item"/></C21201><C21202>EN</C21202></e:C212></e:LIN>
      <e:IMD><IMD01>F</IMD01><e:C273><C27304><xsl:value-of select="description"/></C27304></e:C273></e:IMD>
      <e:QTY><e:C186><C18601>47</C18601><C18602><xsl:value-of select="number(quantity)"/></C18602></e:C186></e:QTY>
      <e:PRILoop1><e:PRI><e:C509><C50901>AAA</C50901><C50902><xsl:value-of select="number(price)"/></C50902></e:C509></e:PRI></e:PRILoop1>
    </e:LINLoop1>
  </xsl:template>

  <xsl:template name="total">
    <xsl:param name="lines" select="line"/>
    <xsl:param name="sum" select="0"/>
    <xsl:choose>
      <xsl:when test="$lines">
        <xsl:call-template name="total">
          <xsl:with-param name="lines" select="$lines[position() > 1]"/>
          <xsl:with-param name="sum" select="$sum + $lines[1]/quantity * $lines[1]/price"/>
        </xsl:call-template>
      </xsl:when>
      <xsl:otherwise><xsl:value-of select="format-number($sum, '0.00')"/></xsl:otherwise>
    </xsl:choose>
  </xsl:template>
</xsl:stylesheet>
