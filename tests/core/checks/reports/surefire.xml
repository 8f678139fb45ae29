<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" name="com.shop.TaxTest" time="0.058" tests="2" errors="0" skipped="0" failures="1">
  <testcase name="rate" classname="com.shop.TaxTest" time="0.003">
    <failure message="expected:&lt;20&gt; but was:&lt;25&gt;" type="java.lang.AssertionError"><![CDATA[java.lang.AssertionError: expected:<20> but was:<25>
	at com.shop.TaxTest.rate(TaxTest.java:1)
]]></failure>
  </testcase>
  <testcase name="zero" classname="com.shop.TaxTest" time="0.006"/>
</testsuite>